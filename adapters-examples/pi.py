"""Example adapter for pi. Needs harness.py beside it and a logged-in `pi` on PATH."""

from collections.abc import Iterable, Iterator

import harness
from harness import Finished, Json, Load, Run, Runtime

# pi has no permission system, so this extension keeps its file tools inside the run's folder.
CONFINE = """
import { resolve, sep } from "node:path";

export default (pi) => pi.on("tool_call", ({ input }, { cwd }) => {
  input.path = resolve(cwd, input.path ?? ".");
  if (!(input.path + sep).startsWith(cwd + sep))
    return { block: true, reason: `Stay inside ${cwd}` };
});
"""


def command(run: Run) -> tuple[list[str], dict[str, str]]:
    tools = (
        "read,ls"
        + (",write,edit" if run.may_write else "")
        + (",bash" if run.may_use_shell else "")
    )
    extension = run.folder.parent / "confine.js"
    extension.write_text(CONFINE, encoding="utf-8")
    return [
        *("pi", "--print", "--mode", "json", "--no-session", "--tools", tools),
        *("--no-skills", "--skill", str(run.skills)),  # this run's skills and no installed ones
        *("--no-extensions", "--extension", str(extension)),
    ], {}


def watch(events: Iterable[Json], run: Run) -> Iterator[Load | Finished]:
    loads, replies = set(), []
    for event in events:
        if event["type"] == "tool_execution_start":
            if event["toolName"] == "read" and run.is_skill_file(event["args"].get("path", "")):
                loads.add(event["toolCallId"])
        elif event["type"] == "tool_execution_end":
            if event["toolCallId"] in loads:
                yield Load("read", str(event["result"]) if event["isError"] else None)
        elif event["type"] == "message_end" and event["message"]["role"] == "assistant":
            replies.append(event["message"])
    if replies:  # pi retries by itself and exits 0 after an API error, so the last reply decides
        last = replies[-1]
        if last["stopReason"] != "stop":
            raise RuntimeError(
                last.get("errorMessage") or f"the model stopped early: {last['stopReason']}"
            )
        text = "".join(block["text"] for block in last["content"] if block["type"] == "text")
        yield Finished(text, sum(reply["usage"]["totalTokens"] for reply in replies) or None)


runtime = Runtime(".agents/skills", command, watch)
run_query_with_skill, run_task = runtime.run_query_with_skill, runtime.run_task
judge = propose = runtime.reply
identity = harness.identity
