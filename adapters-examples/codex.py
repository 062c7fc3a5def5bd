"""Example adapter for Codex. Needs a logged-in `codex` on PATH, and the harness."""

import json
import os
import re
import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path

import harness
from harness import NO_RESULT, Finished, Json, Run, Runtime, Step, exit_error, one_step_a_file

KINDS = {"exec_command": "shell", "view_image": "read", "spawn_agent": "agent"}
SCRIPT_TOOLS = ("exec", "wait")  # most models call the other tools from a script
ROOT_MARKER = ".run-root"
LOGGED_CALL = re.compile(
    r'log_only: event\.name="codex\.tool_result" [^\n]*?tool_name=(?P<tool>\S+) '
    r"[^\n]*?success=(?P<success>\w+) [^\n]*?"
    r"arguments=(?P<arguments>\{.*?\}|\*\*\* Begin Patch.*?\*\*\* End Patch\s*|.*?) "
    r"output=(?P<output>.*?) mcp_server=",
    re.DOTALL,
)
LOGGED_TOKENS = re.compile(r"response\.completed input_token_count=(\d+) output_token_count=(\d+)")


def command(run: Run) -> tuple[list[str], dict[str, str]]:
    (run.private / ROOT_MARKER).touch()
    settings = [
        f"project_root_markers=[{quote(ROOT_MARKER)}]",  # skills are found from here down
        f"skills.config=[{','.join(skill_rules(run))}]",
        "sandbox_workspace_write={exclude_slash_tmp=true}",
        'windows.sandbox="unelevated"',  # with none, Windows blocks every command
        'web_search="disabled"',
        "analytics.enabled=false",  # the ignored file may hold the user's opt-out
    ]
    if model := users_model():
        settings.append(f"model={quote(model)}")
    arguments = [
        *("codex", "exec", "--json", "--color", "never", "--ephemeral", "--skip-git-repo-check"),
        *("--disable", "omit_skill_descriptions"),  # otherwise the model may be shown names only
        *("--sandbox", "workspace-write" if run.may_write else "read-only"),
        # MCP servers, apps and commands that a rule allows all act outside the sandbox.
        *("--ignore-user-config", "--ignore-rules", "--disable", "apps", "--disable", "plugins"),
        *(word for setting in settings for word in ("--config", setting)),
    ]
    if run.may_write:  # the sandbox keeps .git read-only unless it is named
        if not (run.folder / ".git").exists():
            (run.folder / ".git").mkdir()  # or `git init` could not write there
        arguments += ["--add-dir", str(run.folder / ".git")]
    temporary = run.private / "tmp"  # writable, unlike the one that other runs share
    temporary.mkdir()
    environment = dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(temporary))
    return arguments, {**environment, "RUST_LOG": "error,codex_otel.log_only=info"}


def skill_rules(run: Run) -> list[str]:
    """Codex lists every skill of a name, so switch the names off and this run's copies back on."""
    files = sorted(run.skills.glob("*/SKILL.md"))
    names = {run.skill_name, *(file.parent.name for file in files)} - {""}
    rules = [f"{{name={quote(name)},enabled=false}}" for name in sorted(names)]
    return rules + [f"{{path={quote(str(file))},enabled=true}}" for file in files]


def users_model() -> str | None:
    """The one thing that is taken from the user's settings."""
    file = Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex", "config.toml")
    text = file.read_text(encoding="utf-8") if file.exists() else ""
    before_tables = re.split(r"(?m)^\s*\[", text)[0]
    found = re.search(r"""(?m)^\s*model\s*=\s*["']([^"']+)""", before_tables)
    return found[1] if found else None


def watch(events: Iterable[Json], run: Run) -> Iterator[Step | Finished]:
    commands: list[Step] = []
    text = ""
    is_complete = False
    for event in events:
        item = event["item"] if event["type"] == "item.completed" else {}
        if item.get("type") == "agent_message":
            text = item["text"]
        elif item.get("type") == "command_execution":
            line = shlex.split(item["command"])[-1]  # without the shell that ran it
            commands.append(Step("exec_command", "shell", {"cmd": line}))
            yield commands[-1].finish(item["aggregated_output"], exit_error(item["exit_code"]))
        elif event["type"] == "turn.failed":
            raise RuntimeError(event["error"]["message"])
        elif event["type"] == "turn.completed":
            is_complete = True
    if is_complete:
        yield finish(text, run.log.read_text(encoding="utf-8", errors="replace"), commands)


def finish(text: str, log: str, commands: list[Step]) -> Finished:
    """The events leave out subagents and what the sandbox denied. The log has every call."""
    calls = list(LOGGED_CALL.finditer(log))
    model = re.search(r'event\.name="codex\.conversation_starts".* model=(\S+)', log)
    if not model or (commands and not calls):
        raise RuntimeError("this version of Codex does not log its calls as the adapter expects")
    return Finished(
        text=text,
        steps=[step for call in calls for step in steps_of(call, commands)],
        tokens=sum(int(sent) + int(made) for sent, made in LOGGED_TOKENS.findall(log)) or None,
        model=model[1],
    )


def steps_of(call: re.Match[str], commands: list[Step]) -> list[Step]:
    tool = call["tool"]
    error = None if call["success"] == "true" else call["output"] or "failed"
    if tool in SCRIPT_TOOLS and not error:
        return []  # its calls are logged one by one
    step = Step(tool, KINDS.get(tool, "other"), parsed(call["arguments"]), call["output"], error)
    if tool == "apply_patch":
        return one_step_a_file(step, call["arguments"])
    line = step.argument("cmd")
    if step.kind == "shell" and not error:
        add_outcome(step, commands)
    return one_step_a_file(step, line) if line.startswith("apply_patch") else [step]


def add_outcome(step: Step, commands: list[Step]) -> None:
    """The log has only the start of the output, and no end for a command that outlasts its call."""
    header, _, output = step.output.partition("Output:\n")
    code = re.search(r"exited with code (-?\d+)", header)
    is_running = "Process running" in header
    step.finish(output, NO_RESULT if is_running else None)
    if code:
        step.error = exit_error(code[1])
    for ended in commands:
        if ended.argument("cmd") == step.argument("cmd") and (
            is_running or ended.error == step.error
        ):
            step.finish(ended.output, ended.error)
            commands.remove(ended)
            return


def parsed(arguments: str) -> Json | str:
    try:
        return dict(json.loads(arguments))
    except (TypeError, ValueError):
        return arguments


def quote(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


runtime = Runtime(".agents/skills", command, watch, command_sign=r"\$")
run_query_with_skill, run_task = runtime.run_query_with_skill, runtime.run_task
judge = propose = runtime.reply
identity = harness.identity
