"""Example adapter for pi. Needs a logged-in `pi` on PATH, and the harness."""

from collections.abc import Iterable, Iterator

import harness
from harness import Finished, Json, Run, Runtime, Step, text_of

KINDS = {
    "bash": "shell",
    "powershell": "shell",
    "read": "read",
    "write": "write",
    "edit": "write",
    "ls": "search",
    "find": "search",
    "grep": "search",
}
# pi has no permission system, so this extension keeps its file tools inside the run's folders.
CONFINE = """
import { lstatSync, realpathSync } from "node:fs";
import { basename, dirname, join, resolve, sep } from "node:path";

function real(path) {
  if (lstatSync(path, { throwIfNoEntry: false })) return realpathSync(path);
  return join(real(dirname(path)), basename(path));
}

export default (pi) => pi.on("tool_call", ({ toolName, input }, { cwd }) => {
  if (toolName === "bash") return;
  input.path = real(resolve(cwd, input.path ?? "."));
  if (![cwd, process.env.RUN_SKILLS].some((folder) => (input.path + sep).startsWith(folder + sep)))
    return { block: true, reason: `Stay inside ${cwd}` };
});
"""


def command(run: Run) -> tuple[list[str], dict[str, str]]:
    tools = ["read", "ls"]
    tools += ["write", "edit"] if run.may_write else []
    tools += ["bash"] if run.may_use_shell else []
    extension = run.private / "confine.js"
    extension.write_text(CONFINE, encoding="utf-8")
    instructions = run.first_input("AGENTS.md", "CLAUDE.md")
    return [
        *("pi", "--print", "--mode", "json", "--no-session", "--tools", ",".join(tools)),
        *("--no-skills", "--skill", str(run.skills)),  # this run's skills and no installed ones
        *("--no-extensions", "--extension", str(extension)),
        "--no-approve",  # settings among the inputs can start commands
        # The inputs' instructions, and none of the user's.
        *("--no-context-files", "--system-prompt", ""),
        *("--append-system-prompt", str(instructions or "")),
    ], {"RUN_SKILLS": str(run.skills)}


def watch(events: Iterable[Json], run: Run) -> Iterator[Step | Finished]:
    steps: dict[str, Step] = {}
    replies = []
    for event in events:
        if event["type"] == "tool_execution_start":
            tool = event["toolName"]
            steps[event["toolCallId"]] = Step(tool, KINDS.get(tool, "other"), event["args"])
        elif event["type"] == "tool_execution_end":
            text = text_of(event["result"]["content"])
            error = (text or "failed") if event["isError"] else None
            yield steps[event["toolCallId"]].finish(text, error)
        elif event["type"] == "message_end" and event["message"]["role"] == "assistant":
            replies.append(event["message"])
    if replies:  # pi retries by itself and exits 0 after an API error, so the last reply decides
        last = replies[-1]
        if last["stopReason"] != "stop":
            raise RuntimeError(
                last.get("errorMessage") or f"the model stopped early: {last['stopReason']}"
            )
        yield Finished(
            text=text_of(last["content"]),
            steps=list(steps.values()),
            tokens=sum(reply["usage"]["totalTokens"] for reply in replies) or None,
            cost_usd=sum(reply["usage"]["cost"]["total"] for reply in replies),
            model=f"{last['provider']}/{last['model']}",
        )


runtime = Runtime(".agents/skills", command, watch, command_sign=r"^/skill:")
run_query_with_skill, run_task = runtime.run_query_with_skill, runtime.run_task
judge = propose = runtime.reply
identity = harness.identity
