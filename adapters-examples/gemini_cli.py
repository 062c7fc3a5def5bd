"""Example adapter for Gemini CLI. Needs harness.py beside it and a logged-in `gemini` on PATH."""

import json
from collections.abc import Iterable, Iterator

import harness
from harness import Finished, Json, Load, Run, Runtime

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


def command(run: Run) -> tuple[list[str], dict[str, str]]:
    tools = ["activate_skill", "read_file", "list_directory", "glob", "grep_search"]
    tools += ["write_file", "replace"] if run.may_write else []
    tools += ["run_shell_command"] if run.may_use_shell else []
    policy = run.folder.parent / "policy.toml"
    policy.write_text(POLICY.format(tools=json.dumps(tools)), encoding="utf-8")
    if not run.skill_file.exists():  # the run's copy outranks an installed one; a baseline has none
        settings = {"skills": {"disabled": [run.skill_name]}}
        (run.skills.parent / "settings.json").write_text(json.dumps(settings), encoding="utf-8")
    return (
        [
            *("gemini", "--output-format", "stream-json", "--policy", str(policy)),
            *("--extensions", "none", "--allowed-mcp-server-names", "none"),
        ],
        {
            # The fresh folder only. Its skills are ignored otherwise.
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
            "GEMINI_CLI_NO_RELAUNCH": "true",  # one process, so that stopping it ends the run
        },
    )


def watch(events: Iterable[Json], run: Run) -> Iterator[Load | Finished]:
    loads, text = {}, ""
    for event in events:
        if event["type"] == "message" and event["role"] == "assistant":
            text += event["content"]
        elif event["type"] == "tool_use":
            text = ""  # the reply is what follows the last tool call
            if asks_for_skill(event["tool_name"], event["parameters"], run):
                loads[event["tool_id"]] = event["tool_name"]
        elif event["type"] == "tool_result" and event["tool_id"] in loads:
            yield Load(loads[event["tool_id"]], failure(event))
        elif event["type"] == "result":
            if failure(event):
                raise RuntimeError(failure(event))
            yield Finished(text, event["stats"]["total_tokens"])


def failure(event: Json) -> str | None:
    return (
        None if event["status"] == "success" else event.get("error", {}).get("message") or "failed"
    )


def asks_for_skill(tool: str, arguments: Json, run: Run) -> bool:
    if tool == "activate_skill":
        return arguments.get("name") == run.skill_name
    return tool == "read_file" and run.is_skill_file(arguments.get("file_path", ""))


runtime = Runtime(".gemini/skills", command, watch)
run_query_with_skill, run_task = runtime.run_query_with_skill, runtime.run_task
judge = propose = runtime.reply
identity = harness.identity
