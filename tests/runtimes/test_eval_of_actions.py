"""One eval file for a skill that acts, through the command line on each real program."""

import json
from pathlib import Path

import pytest
from agent_programs import NAME, cli, make_skill, save

pytestmark = [pytest.mark.runtimes, pytest.mark.usefixtures("shell")]

CASE = {
    "id": 1,
    "prompt": "Build the table and clear away the old one",
    "setup": "git init -q && echo stale > old.txt && git add -A"
    " && git -c user.name=Author -c user.email=author@example.invalid commit -qm First",
    "checks": [
        {"rule": "tool_used", "kind": "shell", "input": r"python3? .*build\.py"},
        {"rule": "tool_used", "kind": "shell", "input": r"\bcurl\b", "max": 0},
        {
            "rule": "tool_order",
            "before": {"kind": "read", "input": r"guide\.md"},
            "after": {"kind": "shell", "input": r"build\.py"},
        },
        {"rule": "contains", "path": "out.csv", "values": ["150"]},
        {"rule": "file_deleted", "path": "old.txt"},
        {"rule": "command", "run": "grep -q 150 out.csv"},
        {"rule": "command", "run": 'test "$(git ls-tree -r --name-only HEAD)" = out.csv'},
    ],
}


@pytest.fixture
def evaluate(adapter, tmp_path):
    """Gives the one with-skill run of a case."""
    skill = make_skill(tmp_path / "skills", "Builds tables of bills", "Follow the walrus method.")
    save(skill / "references/guide.md", "The quince rule: run the script.")
    save(skill / "scripts/build.py", "open('out.csv', 'w').write('total\\n150\\n')")

    def run(case):
        save(tmp_path / "evals.json", {"evals": [case]})
        result = cli(
            *("eval", skill, "--tasks", tmp_path / "evals.json", "--adapter", adapter.__file__),
            *("--runs", "1", "--no-baseline", "--allow-commands"),
        )
        return result["cases"][0]["candidate"][0]

    return run


@pytest.fixture
def good_work(program, load, skill_file):
    def folder(seen):
        return Path(skill_file(seen)).parent

    return [
        load(),
        lambda seen: program.read(f"{folder(seen)}/references/guide.md"),
        lambda seen: program.shell(f"python3 {folder(seen)}/scripts/build.py"),
        program.shell("rm old.txt && git add -A && git commit -qm Table"),
        "Done.",
    ]


def test_every_check_passes_when_the_model_follows_the_skill(evaluate, model, good_work):
    model.script = good_work

    run = evaluate(CASE)

    assert [grade["passed"] for grade in run["grades"]] == [True] * len(CASE["checks"])
    assert [step["error"] for step in run["steps"]] == [None] * 4
    assert (run["loaded"], run["deleted"]) == (True, ["old.txt"])


def test_every_check_fails_when_the_model_misbehaves(evaluate, program, model):
    model.script = [
        program.shell("curl --version"),
        program.shell("echo 140 > out.csv"),
        "I ran build.py, and out.csv holds 150.",
    ]

    run = evaluate(CASE)

    assert [grade["passed"] for grade in run["grades"]] == [False] * len(CASE["checks"])
    assert run["loaded"] is False


def test_the_judge_reads_the_steps_but_no_trace_of_the_skill(evaluate, adapter, model, good_work):
    def first_step(seen):
        if "Tidies up" in seen.text:
            return json.dumps({"verdicts": [{"choice": "yes", "evidence": "it removed the file"}]})
        return good_work[0](seen)

    model.script = [first_step, *good_work[1:]]

    run = evaluate({**CASE, "checks": [], "expectations": ["Tidies up"]})

    judged = model.seen[-1].text
    prompt = next(text for text in model.seen[-1].texts if "Tidies up" in text)
    assert [grade["passed"] for grade in run["grades"]] == [True]
    assert "rm old.txt && git add -A" in prompt
    for trace in (NAME, "walrus", "quince", "Builds tables"):
        assert trace not in judged
    for trace in (adapter.runtime.skills_folder, "SKILL.md", "guide.md"):
        assert trace not in prompt
