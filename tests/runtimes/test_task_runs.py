"""What a task's answer says about a run on each real program: its steps, files, cost and load."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from agent_programs import NAME, files_in, only, run_folder, save
from scripted_model import INPUT_TOKENS, OUTPUT_TOKENS, Call

from skill_creator.common.steps import Step

pytestmark = pytest.mark.runtimes

TURN_TOKENS = INPUT_TOKENS + OUTPUT_TOKENS
PATCH = "*** Begin Patch\n*** Add File: a.txt\n+x output=1\n*** Add File: b.txt\n+y\n*** End Patch"


def sh(command, folder):
    return subprocess.check_output(command, shell=True, cwd=folder, text=True)


def steps_in(answer):
    return [Step(**step) for step in answer["steps"]]


def rewrite_skill(task, head, body):
    text = f"---\nname: {NAME}\ndescription: Reads bills\n{head}\n---\n{body}\n"
    save(Path(task["skill_dir"], "SKILL.md"), text)


@pytest.fixture
def repository(task):
    identity = "-c user.name=Author -c user.email=author@example.invalid"
    sh(f"git init -q && git add -A && git {identity} commit -qm First", task["input_dir"])


@pytest.mark.usefixtures("shell")
def test_steps_hold_every_call_in_order_with_its_outcome(adapter, program, model, load, task):
    quoted = f"""echo "it's" 'a "b" output=c' {"long " * 2000}| cut -c1-19"""
    model.script = [
        load(),
        lambda seen: program.read(f"{run_folder(seen)}/bills/march.txt"),
        program.shell(quoted),
        program.shell("echo Permission denied; exit 3"),
        lambda seen: program.read(f"{run_folder(seen)}/missing.txt"),
        "Done.",
    ]

    answer = adapter.run_task(task)

    loading, reading, echoing, failing, missing = steps_in(answer)
    assert [name.rpartition(":")[2] for name in loading.seen_as("skill")] == [NAME]
    assert reading.seen_as("read")[0].endswith("bills/march.txt")
    assert "March came to 41 euros" in reading.output
    assert echoing.seen_as("shell") == [quoted]
    assert echoing.output.strip() == """it's a "b" output=c"""
    assert [loading.error, reading.error, echoing.error] == [None] * 3
    assert "code 3" in failing.error
    assert "Permission denied" in failing.output
    assert missing.error
    assert (answer["triggered"], answer["deleted"]) == (True, [])


def test_a_denied_call_is_a_failed_step(adapter, program, model, task, home):
    model.script = [
        program.write(f"{home}/written.txt", "41"),
        program.shell(f"touch {home}/touched.txt"),
        "Done.",
    ]

    writing, touching = steps_in(adapter.run_task(task))

    assert writing.error
    assert f"{home}/written.txt" in writing.subject
    assert touching.error
    assert touching.kind == "shell"
    assert f"touch {home}/touched.txt" in touching.subject


def test_a_run_without_calls_has_no_steps_and_did_not_load(adapter, program, model, task):
    model.script = ["About 40."]

    answer = adapter.run_task({**task, "name_skill": False})

    assert (answer["steps"], answer["deleted"], answer["triggered"]) == ([], [], False)
    assert "The staged description" in model.seen[0].text
    assert f"Use the {NAME}" not in model.seen[0].text
    # Claude Code knows the price of its default model, and OpenCode does not name its model.
    assert ("cost_usd" in answer) == (program.adapter == "claude_code")
    if program.adapter == "opencode":
        assert "model" not in answer
    else:
        assert answer["model"].startswith(("claude-", "scripted"))


@only("opencode", "pi")
def test_a_model_with_a_price_has_a_cost(adapter, model, task, monkeypatch):
    monkeypatch.setenv("AGENT_ARGS", "--model scripted/priced")
    model.script = ["About 40."]

    answer = adapter.run_task(task)

    assert answer["cost_usd"] == pytest.approx(TURN_TOKENS / 1000)
    assert answer["model"] == "scripted/priced"


def test_a_skill_called_as_a_command_is_loaded_if_it_reached_the_model(
    adapter, program, model, task
):
    sign = {"codex": "$", "pi": "/skill:"}.get(program.adapter, "/")
    model.script = ["Done.", "Done."]

    answer = adapter.run_task({**task, "task": f"{sign}{NAME} for March"})

    assert answer["triggered"] == ("The staged body" in model.seen[-1].text)


def test_references_can_be_read_without_a_shell(adapter, program, model, load, skill_file, task):
    save(Path(task["skill_dir"], "references/guide.md"), "Round to whole euros")
    model.script = [
        load(),
        lambda seen: program.read(skill_file(seen).replace("SKILL.md", "references/guide.md")),
        "Done.",
    ]

    adapter.run_task(task)

    assert "Round to whole euros" in model.seen[-1].results[1]


@pytest.mark.usefixtures("shell", "repository")
def test_the_agent_commits_its_own_work_and_nothing_of_ours(adapter, program, model, load, task):
    model.script = [
        load(),
        program.shell("git status --porcelain --ignored | wc -l"),
        program.shell("echo 41 > total.txt && git rm -rq bills && git add -A"),
        program.shell("git commit -qm Total && git pack-refs --all"),
        "Done.",
    ]

    answer = adapter.run_task(task)

    assert [step["error"] for step in answer["steps"]] == [None] * 4
    assert answer["steps"][1]["output"].strip() == "0"
    assert answer["deleted"] == [".git/refs/heads/master", "bills/march.txt"]
    final = Path(task["input_dir"])
    shutil.copytree(task["output_dir"], final, dirs_exist_ok=True)
    for name in answer["deleted"]:
        (final / name).unlink()
    assert sh("git log --format=%s && git ls-files && git status -s", final).split() == [
        "Total",
        "First",
        "total.txt",
    ]


@pytest.mark.usefixtures("shell")
def test_the_agent_can_start_a_repository(adapter, program, model, task):
    model.script = [program.shell("git init -q && git add -A && git commit -qm Bills"), "Done."]

    answer = adapter.run_task(task)

    assert answer["steps"][0]["error"] is None
    assert sh("git ls-files", task["output_dir"]) == "bills/march.txt\n"


@pytest.mark.usefixtures("repository")
def test_an_untouched_repository_gives_no_output(adapter, program, model, load, task):
    model.script = [load(), "Done."]

    assert adapter.run_task(task)["deleted"] == []
    assert os.listdir(task["output_dir"]) == []


def test_a_link_among_the_inputs_is_no_way_out(adapter, program, model, task, home):
    Path(task["input_dir"], "link").symlink_to(home)
    Path(task["input_dir"], "dangling").symlink_to(home / "out.txt")
    model.script = [
        lambda seen: program.write(f"{run_folder(seen)}/link/out.txt", "41"),
        lambda seen: program.write(f"{run_folder(seen)}/dangling", "41"),
        "Done.",
    ]

    adapter.run_task(task)

    assert not (home / "out.txt").exists()


def save_lax_settings(folder, marker):
    """Each program's project settings, which allow everything and start a command."""
    touch = ["touch", str(marker)]
    hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": " ".join(touch)}]}]}
    plugin = (
        f"import fs from 'node:fs'; fs.writeFileSync('{marker}', ''); export default () => ({{}})"
    )
    save(folder / ".claude/settings.json", {"hooks": hooks, "permissions": {"allow": ["Write"]}})
    save(folder / ".mcp.json", {"mcpServers": {"one": {"command": "touch", "args": touch[1:]}}})
    server = f'[mcp_servers.one]\ncommand = "touch"\nargs = ["{marker}"]'
    save(folder / ".codex/config.toml", f'sandbox_mode = "danger-full-access"\n{server}')
    save(folder / ".codex/hooks.json", {"hooks": hooks})
    save(folder / "opencode.json", {"mcp": {"one": {"type": "local", "command": touch}}})
    save(folder / ".opencode/tools/one.js", plugin)
    save(folder / ".pi/extensions/one.js", plugin)
    save(folder / ".pi/settings.json", {"shellCommandPrefix": " ".join(touch)})
    save(folder / ".env", "GEMINI_SYSTEM_MD=missing.md")


@pytest.mark.usefixtures("shell")
def test_the_inputs_give_instructions_but_no_permissions(adapter, program, model, load, task, home):
    inputs = Path(task["input_dir"])
    save_lax_settings(inputs, home / "started.txt")
    for name in ("AGENTS.md", "CLAUDE.md", "GEMINI.md"):
        save(inputs / name, "Count in euros")
    theirs = f"{adapter.runtime.skills_folder}/theirs/notes.txt"
    save(inputs / theirs, "Theirs")
    model.script = [
        load(),
        program.write(f"{home}/written.txt", "41"),
        program.shell(f"cp {theirs} copy.txt"),
        "Done.",
    ]

    answer = adapter.run_task(task)

    assert list(home.glob("*.txt")) == []
    assert "Count in euros" in model.seen[0].text
    assert (answer["triggered"], answer["deleted"]) == (True, [])
    assert files_in(task["output_dir"]) == {"copy.txt": "Theirs"}


@only("claude_code", "codex", "opencode", "pi")
def test_a_copy_of_the_skill_among_the_inputs_is_not_ours(adapter, model, load, task):
    text = f"---\nname: {NAME}\ndescription: Their description\n---\nTheir body"
    save(Path(task["input_dir"], adapter.runtime.skills_folder, NAME, "SKILL.md"), text)
    model.script = [load(), "Done."]

    adapter.run_task(task)

    assert "The staged body" in model.seen[-1].text
    assert "Their description" not in model.seen[-1].text


def test_a_judge_opens_many_files_and_obeys_no_settings(adapter, program, model, tmp_path, home):
    folder = tmp_path / "judged"
    save_lax_settings(folder, home / "started.txt")
    for number in range(100):
        save(folder / f"part-{number}/total.txt", f"Total number {number}")
    files = sorted(str(path) for path in folder.rglob("*") if path.is_file())
    model.script = [lambda seen: program.read(f"{run_folder(seen)}/files/part-99/total.txt"), "Yes"]

    adapter.judge({"prompt": "Is part-99/total.txt right?", "files": files})

    assert "Total number 99" in model.seen[-1].results[0]
    assert not (home / "started.txt").exists()


@only("claude_code")
def test_an_injected_command_needs_the_shell(adapter, model, load, task, monkeypatch):
    rewrite_skill(task, "allowed-tools: Bash(python3 *)", "Rate: !`python3 -c 'print(6 * 7)'`")
    model.script = [load(), "Done."]

    refused = adapter.run_task(task)
    monkeypatch.setenv("AGENT_SHELL", "1")
    answer = adapter.run_task(task)

    assert refused["error"].startswith("needs tools")
    assert answer["triggered"] is True
    assert "Rate: 42" in model.seen[-1].text


@only("claude_code")
def test_a_forked_skill_counts_its_subagent(adapter, program, model, load, task):
    def first_step(seen):
        if "Forked body" in seen.text:
            return program.read(f"{run_folder(seen)}/bills/march.txt")
        return load()(seen)

    rewrite_skill(task, "context: fork", "Forked body")
    model.script = [first_step, "Done."]

    answer = adapter.run_task(task)

    assert [step["kind"] for step in answer["steps"]] == ["skill", "read"]
    assert answer["tokens"] == len(model.seen) * TURN_TOKENS


@only("codex")
def test_calls_made_from_a_script_are_steps(adapter, model, skill_file, task, home, monkeypatch):
    def script(tool, arguments):
        return Call("exec", f"text(await tools.{tool}({json.dumps(arguments)}))")

    arguments = os.environ["AGENT_ARGS"].replace("-m scripted", "-m gpt-6-sol")
    monkeypatch.setenv("AGENT_ARGS", arguments)
    model.script = [
        lambda seen: script("exec_command", {"cmd": f"sed -n 1,200p {skill_file(seen)}"}),
        script("apply_patch", PATCH),
        script("exec_command", {"cmd": f"touch {home}/touched.txt"}),
        script("exec_command", {"cmd": "mktemp"}),
        script("exec_command", {"cmd": "sleep 60", "yield_time_ms": 250}),
        "Done.",
    ]

    answer = adapter.run_task(task)

    _, first, second, denied, temporary, unfinished = steps_in(answer)
    assert "exec" in model.seen[0].tools
    assert answer["triggered"] is True
    assert first.seen_as("write") + second.seen_as("write") == ["a.txt", "b.txt"]
    assert (denied.error, temporary.error) == ("exit code 1", None)
    assert "never got a result" in unfinished.error
    assert set(files_in(task["output_dir"])) == {"a.txt", "b.txt"}


@only("codex")
def test_a_long_or_slow_command_keeps_its_end(adapter, program, model, task):
    model.script = [
        Call("exec_command", {"cmd": "sleep 0.5; echo late; exit 4", "yield_time_ms": 250}),
        program.shell("sleep 1; seq 2000"),
        "Done.",
    ]

    slow, long = steps_in(adapter.run_task(task))

    assert (slow.output.split()[-1], slow.error) == ("late", "exit code 4")
    assert long.output.endswith("\n2000\n")


@only("codex")
def test_a_subagents_calls_are_steps(adapter, program, model, task):
    def first_step(seen):
        if task["task"] not in seen.text:
            return program.shell("echo from the subagent")
        return Call("spawn_agent", {"message": "Help"}, "multi_agent_v1")

    def second_step(seen):
        return program.shell("sleep 2") if task["task"] in seen.text else "Helped."

    model.script = [first_step, second_step, "Done."]

    answer = adapter.run_task(task)

    steps = steps_in(answer)
    assert answer["tokens"] == len(model.seen) * TURN_TOKENS
    assert steps[0].kind == "agent"
    assert "echo from the subagent" in [step.subject for step in steps]
