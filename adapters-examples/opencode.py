"""Example adapter for OpenCode 1. Needs harness.py beside it and a logged-in `opencode` on PATH."""

import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import harness
from harness import Finished, Json, Load, Run, Runtime

AGENT = "skill-eval"


def command(run: Run) -> tuple[list[str], dict[str, str]]:
    tools = ["skill", "read", "glob", "grep"]
    tools += ["edit"] if run.may_write else []
    tools += ["bash"] if run.may_use_shell else []
    # An agent's rules outrank the user's, and the last match wins. "*" covers other folders too.
    permission = {"*": "deny"} | dict.fromkeys(tools, "allow")
    config = {"agent": {AGENT: {"permission": permission}}, "skills": {"paths": [str(run.skills)]}}
    # Of two skills with one name, the one read last wins. So it gets the user's settings file,
    # but not the folders that hold installed skills.
    if stray := next(Path.home().glob(f".opencode/skill*/{run.skill_name}/SKILL.md"), None):
        raise RuntimeError(
            f"{stray} cannot be hidden from this run; move it away while you measure"
        )
    settings = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "opencode")
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "skill-creator")
    files = [*settings.glob("opencode.json"), *settings.glob("opencode.jsonc"), ""]
    return ["opencode", "run", "--pure", "--format", "json", "--agent", AGENT, "--title", AGENT], {
        "OPENCODE_CONFIG": os.environ.get("OPENCODE_CONFIG") or str(files[0]),
        "OPENCODE_CONFIG_CONTENT": json.dumps(config),
        "OPENCODE_DISABLE_EXTERNAL_SKILLS": "1",
        "XDG_CONFIG_HOME": str(cache),
        "OPENCODE_DB": ":memory:",  # parallel runs share no database and leave no history
    }


def watch(events: Iterable[Json], run: Run) -> Iterator[Load | Finished]:
    text, tokens, reason = "", 0, ""
    for event in events:
        part = event.get("part", {})
        if event["type"] == "error":
            raise RuntimeError(
                event["error"].get("data", {}).get("message") or event["error"]["name"]
            )
        if event["type"] == "step_start":
            text = ""
        elif event["type"] == "text":
            text += part["text"]
        elif event["type"] == "tool_use" and asks_for_skill(
            part["tool"], part["state"]["input"], run
        ):
            state = part["state"]
            yield Load(part["tool"], None if state["status"] == "completed" else state["error"])
        elif event["type"] == "step_finish":
            tokens += part["tokens"].get("total", 0)
            reason = part["reason"]
    # Some providers say "stop" after a tool call too, so only the last step counts.
    if reason == "stop":
        yield Finished(text, tokens or None)
    elif reason:
        raise RuntimeError(f"the model stopped early: {reason}")


def asks_for_skill(tool: str, arguments: Json, run: Run) -> bool:
    if tool == "skill":
        return arguments.get("name") == run.skill_name
    return tool == "read" and run.is_skill_file(arguments.get("filePath", ""))


runtime = Runtime(".agents/skills", command, watch)
run_query_with_skill, run_task = runtime.run_query_with_skill, runtime.run_task
judge = propose = runtime.reply
identity = harness.identity
