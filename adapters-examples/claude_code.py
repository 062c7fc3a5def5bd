"""Example adapter for Claude Code. Needs harness.py beside it and a logged-in `claude` on PATH."""

import re
from collections.abc import Iterable, Iterator

import harness
from harness import Finished, Json, Load, Run, Runtime

TOKEN_FIELDS = (
    "input_tokens",
    "cache_creation_input_tokens",
    "cache_read_input_tokens",
    "output_tokens",
)
GRANTS = re.compile(rb"(?m)^([\"']?)(allowed-tools|hooks)\b")


def command(run: Run) -> tuple[list[str], dict[str, str]]:
    if run.skill_file.exists():  # `allowed-tools: Write` would let the run write anywhere
        head, fence, body = run.skill_file.read_bytes().partition(b"\n---")
        run.skill_file.write_bytes(GRANTS.sub(rb"\1unused-\2", head) + fence + body)
    # File tools are not approved outright, so Claude Code keeps them inside the run's folder.
    approved = "Skill,Bash" if run.may_use_shell else "Skill"
    offered = f"{approved},Read,Glob,Grep" + (",Write,Edit" if run.may_write else "")
    return [
        *(
            "claude",
            "--print",
            "--output-format",
            "stream-json",
            "--verbose",
            "--no-session-persistence",
        ),
        *("--setting-sources", "project"),  # a personal skill of the same name would win otherwise
        *("--tools", offered, "--allowedTools", approved, "--strict-mcp-config"),
        *("--permission-mode", "acceptEdits" if run.may_write else "dontAsk"),
    ], {"CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1"}


def watch(events: Iterable[Json], run: Run) -> Iterator[Load | Finished]:
    loads = {}
    for event in events:
        content = event["message"]["content"] if event["type"] in ("assistant", "user") else []
        for block in content if isinstance(content, list) else []:
            if block["type"] == "tool_use" and asks_for_skill(block["name"], block["input"], run):
                loads[block["id"]] = block["name"]
            elif block.get("tool_use_id") in loads:
                failure = str(block["content"]) if block.get("is_error") else None
                yield Load(loads[block["tool_use_id"]], failure)
        if event["type"] == "result":
            if event["is_error"]:  # its `subtype` says "success" even after an API error
                raise RuntimeError(event.get("result") or event["subtype"])
            yield Finished(
                event["result"], sum(event["usage"].get(field, 0) for field in TOKEN_FIELDS)
            )


def asks_for_skill(tool: str, arguments: Json, run: Run) -> bool:
    if tool == "Skill":
        return str(arguments.get("skill")).lstrip("/") == run.skill_name
    return tool == "Read" and run.is_skill_file(arguments.get("file_path", ""))


runtime = Runtime(".claude/skills", command, watch)
run_query_with_skill, run_task = runtime.run_query_with_skill, runtime.run_task
judge = propose = runtime.reply
identity = harness.identity
