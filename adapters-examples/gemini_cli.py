"""Example adapter for Gemini CLI. Needs `gemini` on PATH with a key or licence, and the harness."""

import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

import harness
from harness import Finished, Json, NeedsTools, Run, Runtime, Step, exit_error, json_lines

KINDS = {
    "run_shell_command": "shell",
    "read_file": "read",
    "write_file": "write",
    "replace": "write",
    "list_directory": "search",
    "glob": "search",
    "grep_search": "search",
    "web_fetch": "web",
    "google_web_search": "web",
    "activate_skill": "skill",
    "invoke_agent": "agent",
}
# A headless run is offered `activate_skill` only when a policy allows it.
POLICY = """
[[rule]]
toolName = "*"
decision = "deny"
priority = 998

[[rule]]
toolName = {tools}
decision = "allow"
priority = 999
allowRedirection = true
"""
LOGIN_FILES = (".env", "oauth_creds.json", "gemini-credentials.json", "google_accounts.json")
STRING_OR_COMMENT = re.compile(r'("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
SHELL_FAILURE = re.compile(
    r"\n(?:Exit Code: (-?\d+)|Signal: \w+)\n(?:.*\n)?Process Group PGID"
    r"|\A(?:<untrusted_context>\n)?Command was automatically cancelled"
)


def command(run: Run) -> tuple[list[str], dict[str, str]]:
    if run.purpose == "task":
        refuse_settings_in_inputs(run)
    make_home(run)
    tools = ["activate_skill", "read_file", "list_directory", "glob", "grep_search"]
    tools += ["write_file", "replace"] if run.may_write else []
    tools += ["run_shell_command"] if run.may_use_shell else []
    policy = run.private / "policy.toml"
    policy.write_text(POLICY.format(tools=json.dumps(tools)), encoding="utf-8")
    return ["gemini", "--output-format", "stream-json", "--policy", str(policy)], {
        "GEMINI_CLI_HOME": str(run.private),
        "GEMINI_CLI_TRUST_WORKSPACE": "true",  # the fresh folder only; it starts in no other way
        "GEMINI_CLI_NO_RELAUNCH": "true",  # one process, so that stopping it ends the run
    }


def refuse_settings_in_inputs(run: Run) -> None:
    """Settings can start commands, a skill outranks ours, and Gemini CLI cannot skip either."""
    copies = [f"{folder}/skills/{run.skill_name}/SKILL.md" for folder in (".gemini", ".agents")]
    if file := run.first_input(".gemini/settings.json", ".gemini/.env", *copies):
        name = file.relative_to(run.folder).as_posix()
        raise NeedsTools(f"Gemini CLI cannot ignore {name}; remove it from the case's inputs")


def make_home(run: Run) -> None:
    """A home with the user's login and model, but not their instructions, skills or hooks."""
    users = Path(os.environ.get("GEMINI_CLI_HOME") or Path.home(), ".gemini")
    ours = run.private / ".gemini"
    ours.mkdir(exist_ok=True)
    for name in LOGIN_FILES:
        if (users / name).exists():
            shutil.copy(users / name, ours)
    chosen: Json = {}
    if (users / "settings.json").exists():
        text = (users / "settings.json").read_text(encoding="utf-8-sig")
        chosen = json.loads(STRING_OR_COMMENT.sub(r"\1", text))
    settings = {
        "security": {"auth": chosen.get("security", {}).get("auth", {})},
        "model": chosen.get("model", {}),
        "privacy": chosen.get("privacy", {}),
        "advanced": {"ignoreLocalEnv": True},  # a .env among the inputs
        # The run's copy outranks a built-in skill of that name, but a baseline has none.
        "skills": {"disabled": [] if run.skill_file.exists() else [run.skill_name]},
    }
    (ours / "settings.json").write_text(json.dumps(settings), encoding="utf-8")


def watch(events: Iterable[Json], run: Run) -> Iterator[Step | Finished]:
    steps: dict[str, Step] = {}
    text = ""
    for event in events:
        if event["type"] == "message" and event["role"] == "assistant":
            text += event["content"]
        elif event["type"] == "tool_use":
            text = ""  # the reply is what follows the last tool call
            tool = event["tool_name"]
            steps[event["tool_id"]] = Step(tool, KINDS.get(tool, "other"), event["parameters"])
        elif event["type"] == "tool_result":
            yield steps[event["tool_id"]].finish(event.get("output", ""), failure(event))
        elif event["type"] == "error":  # such as "Loop detected", which a success follows
            raise RuntimeError(event["message"])
        elif event["type"] == "result":
            if failure(event):
                raise RuntimeError(failure(event))
            add_recorded_results(steps, run)
            yield Finished(
                text=text,
                steps=list(steps.values()),
                tokens=event["stats"]["total_tokens"],
                model=", ".join(sorted(event["stats"]["models"])),  # "auto" may use several
            )


def failure(event: Json) -> str | None:
    if event["status"] == "success":
        return None
    return event.get("error", {}).get("message") or "failed"


def add_recorded_results(steps: dict[str, Step], run: Run) -> None:
    """The events hold neither exit codes nor what was read. The session's record does."""
    results = {}
    for record in run.private.glob(".gemini/tmp/*/chats/*.jsonl"):
        with record.open("rb") as lines:
            for call in (call for line in json_lines(lines) for call in line.get("toolCalls", [])):
                if call.get("result"):
                    response = call["result"][0]["functionResponse"]["response"]
                    results[call["id"]] = str(response.get("output", ""))
    for call_id, step in steps.items():
        if step.error:
            continue
        if call_id not in results:
            raise RuntimeError("this version of Gemini CLI does not record calls as expected")
        if step.kind != "shell":
            step.output = results[call_id]
        elif failed := SHELL_FAILURE.search(results[call_id]):
            step.error = exit_error(failed[1])


runtime = Runtime(".gemini/skills", command, watch)
run_query_with_skill, run_task = runtime.run_query_with_skill, runtime.run_task
judge = propose = runtime.reply
identity = harness.identity
