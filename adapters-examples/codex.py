"""Example adapter for Codex. Needs harness.py beside it and a logged-in `codex` on PATH."""

import json
from collections.abc import Iterable, Iterator

import harness
from harness import Finished, Json, Load, Run, Runtime, skill_body


def command(run: Run) -> tuple[list[str], dict[str, str]]:
    # Codex lists every skill of a name, so switch the names off and this run's own copies back on.
    files = sorted(run.skills.glob("*/SKILL.md"))
    names = {run.skill_name, *(file.parent.name for file in files)} - {""}
    rules = [f"{{name={quote(name)},enabled=false}}" for name in sorted(names)]
    rules += [f"{{path={quote(str(file))},enabled=true}}" for file in files]
    return [
        *("codex", "exec", "--json", "--ephemeral", "--skip-git-repo-check"),
        *("--config", f"skills.config=[{','.join(rules)}]"),
        *("--disable", "omit_skill_descriptions"),  # otherwise the model may be shown names only
        *("--sandbox", "workspace-write" if run.may_write else "read-only"),
        *(
            "--config",
            "sandbox_workspace_write={exclude_slash_tmp=true,exclude_tmpdir_env_var=true}",
        ),
        # MCP servers, apps and commands that a rule allows all act outside the sandbox.
        *("--ignore-user-config", "--ignore-rules", "--disable", "apps", "--disable", "plugins"),
        *("--config", 'web_search="disabled"'),
        *("--config", "analytics.enabled=false"),  # the ignored file may hold the user's opt-out
    ], {}


def watch(events: Iterable[Json], run: Run) -> Iterator[Load | Finished]:
    text = ""
    for event in events:
        item = event["item"] if event["type"] == "item.completed" else {}
        if item.get("type") == "agent_message":
            text = item["text"]
        elif item.get("type") == "command_execution":
            # There is no skill tool: a load is a command that printed the skill's body.
            if skill_body(run.skill_name) in item["aggregated_output"]:
                yield Load(item["command"])
            elif item["exit_code"] != 0 and f"/{run.skill_name}/SKILL.md" in item["command"]:
                yield Load(item["command"], item["aggregated_output"] or item["status"])
        elif event["type"] == "turn.failed":
            raise RuntimeError(event["error"]["message"])
        elif event["type"] == "turn.completed":
            yield Finished(text, event["usage"]["input_tokens"] + event["usage"]["output_tokens"])


def quote(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


runtime = Runtime(".agents/skills", command, watch)
run_query_with_skill, run_task = runtime.run_query_with_skill, runtime.run_task
judge = propose = runtime.reply
identity = harness.identity
