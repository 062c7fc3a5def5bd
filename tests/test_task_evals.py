import json
import shutil
from pathlib import Path

import pytest

from making import calls, fill_sheet, make_skill, read, write

WORKER = """
    def identity():
        return "one model"

    def run_task(request):
        folder = Path(request["output_dir"]).parent
        visible = sorted(path.name for path in folder.rglob("*") if path.is_file())
        inputs = [Path(name).read_text() for name in request["files"]]
        seen(request | {"visible": visible, "inputs": inputs})
        if request["skill_text"]:
            Path(request["output_dir"], "SKILL.md").write_text("made")
        return {"output": "total 42" if request["skill_text"] else "no idea", "duration_ms": 1000}

    def judge(request):
        seen(request)
        prompt = request["prompt"]
        if "tie" in request["questions"][0]["choices"]:
            is_first = prompt.index("total 42") < prompt.index("no idea")
            return {"verdicts": ["A" if is_first else "B"]}
        verdict = {"choice": "total 42" in prompt, "evidence": "looked"}
        return {"verdicts": [verdict for _ in request["questions"]]}
"""
CHECKS = [
    "Gives a figure",
    {"rule": "file_exists", "path": "*.md"},
    {"rule": "word_count", "max": 5},
]


def test_a_task_eval_is_blind_and_measures_both_sides(cli, write_adapter):
    files = ["evals/files/in.txt", {"path": "given.txt", "content": "inline"}]
    make_skill(
        tasks=[
            {"prompt": "add", "expected_output": "SECRET", "files": files, "expectations": CHECKS}
        ]
    )
    write("invoices/evals/files/in.txt", "40 + 2")
    write("invoices/references/guide.md", "GUIDE")
    data = cli("eval", "invoices", "--adapter", write_adapter(WORKER), "--json").data
    assert (data["candidate"]["pass_rate"], data["baseline"]["pass_rate"]) == (
        1,
        pytest.approx(1 / 3),
    )
    assert (data["candidate"]["duration_ms"], data["candidate"]["tokens"], data["interval"]) == (
        1000,
        None,
        None,
    )
    assert [weak["text"] for weak in data["weak_checks"]] == ["Has at most 5 words"]
    tasks = [call for call in calls() if call["kind"] == "task"]
    assert len({call["output_dir"] for call in tasks}) == 6
    for call in tasks:
        assert call["inputs"] == ["40 + 2", "inline"]
        assert set(call["visible"]) - {".staged"} == {
            "in.txt",
            "given.txt",
            *(["SKILL.md", "guide.md"] if call["skill_text"] else []),
        }
        assert ("GUIDE" in call["prompt"]) == bool(call["skill_text"])
        assert not any(word in json.dumps(call) for word in ("SECRET", "Gives a figure"))
    assert not any(
        "with_skill" in json.dumps(call) or "Add up" in call["prompt"] for call in calls()[6:]
    )
    assert not list(Path("invoices-workspace").rglob("SKILL.md"))
    regraded = cli("grade", "invoices-workspace/results.json", "--json").data
    assert regraded == {key: data[key] for key in regraded}


def test_editing_a_resource_asks_again_for_the_skills_side_only(cli, write_adapter):
    make_skill(tasks=[{"prompt": "add", "expectations": CHECKS[1:]}])
    for guide in ("one", "two"):
        write("invoices/references/guide.md", guide)
        cli("eval", "invoices", "--adapter", write_adapter(WORKER), "--runs", 1)
    assert [bool(call["skill_text"]) for call in calls()[2:]] == [True]


def test_cases_without_checks_are_compared_with_sides_shuffled(cli, write_adapter):
    make_skill(tasks=[{"prompt": f"add {letter}"} for letter in "abcdef"])
    data = cli("eval", "invoices", "--adapter", write_adapter(WORKER), "--json").data
    assert (data["blind"]["won"], data["candidate"]["pass_rate"], data["in_general"]) == (
        18,
        None,
        "better",
    )
    firsts = {
        c["prompt"].index("42") < c["prompt"].index("no idea")
        for c in calls()
        if c["kind"] == "judge"
    }
    assert firsts == {True, False}


def test_it_says_when_the_skill_does_worse_and_compares_with_an_earlier_version(cli, write_adapter):
    make_skill(tasks=[{"prompt": "add", "expectations": [{"rule": "contains", "value": "idea"}]}])
    ran = cli("eval", "invoices", "--adapter", write_adapter(WORKER), "--runs", 6)
    assert "did worse than no skill" in ran.out
    old = make_skill("old/invoices", body="Guess.\n")
    data = cli("eval", "invoices", "--adapter", "adapter.py", "--baseline", old, "--json").data
    assert (data["baseline"]["name"], data["delta"]) == ("old_skill", 0)
    pair = [f"invoices-workspace/{name}.json" for name in ("versions-002", "tasks-001")]
    assert cli("grade", pair[0], "--against", pair[1], "--json").data["verdict"] == "same"


def test_a_separate_judge_that_fails_leaves_runs_unmeasured(cli, write_adapter):
    make_skill(tasks=[{"prompt": "add", "expectations": CHECKS}])
    judge = write_adapter("def judge(request):\n    return {'reply': ''}", "judge.py")
    ran = cli(
        "eval",
        "invoices",
        "--adapter",
        write_adapter(WORKER),
        "--judge",
        judge,
        "--runs",
        1,
        "--json",
    )
    assert (ran.status, ran.data["candidate"]["pass_rate"], ran.data["delta"]) == (2, None, None)


def test_by_worksheet_files_are_collected_and_missing_tools_are_not_a_failure(cli):
    make_skill(tasks=[{"prompt": prompt, "expectations": CHECKS} for prompt in ("add", "deploy")])

    def work(row):
        write(Path(row["output_dir"], "notes.md"), "made")
        return {
            "reply": "CANNOT: no shell"
            if row["task"] == "deploy"
            else f"done {bool(row['skill_text'])}"
        }

    assert cli("eval", "invoices").status == 3
    fill_sheet(work)
    assert cli("eval", "invoices").status == 3
    assert (
        len(fill_sheet(lambda row: {"reply": "Yes" if "done True" in row["prompt"] else "n"})) == 2
    )
    assert cli("eval", "invoices", "--threshold", 0.5).status == 1
    data = read("invoices-workspace/results.json")
    assert (data["candidate"]["pass_rate"], data["candidate"]["errors"], data["verdict"]) == (
        1,
        1,
        "unmeasured",
    )


@pytest.mark.parametrize(
    "name", ["../outside.txt", "missing.txt", "evals", {"path": "../x", "content": ""}]
)
def test_inputs_must_exist_inside_the_skill(cli, name):
    write("outside.txt", "private")
    make_skill(tasks=[{"prompt": "add", "files": [name]}])
    ran = cli("eval", "invoices")
    assert ran.status == 2
    assert "case 1" in ran.err


def test_no_copy_of_the_evals_reaches_a_run(cli, write_adapter):
    make_skill(tasks=[{"prompt": "add", "expectations": CHECKS}])
    write("invoices/.skillignore", "!/evals/")
    shutil.copy("invoices/evals/evals.json", "invoices/old-checks.json")
    shutil.copytree("invoices", "old")
    write("old/references/more.md", "")
    cli("eval", "invoices", "--adapter", write_adapter(WORKER), "--baseline", "old", "--runs", 1)
    assert sorted(call["visible"] for call in calls()[:2]) == [
        [".staged", "SKILL.md"],
        [".staged", "SKILL.md", "more.md"],
    ]


def test_a_run_bit_is_part_of_the_question(cli, write_adapter):
    make_skill(tasks=[{"prompt": "add", "expectations": [{"rule": "contains", "value": "True"}]}])
    script = write("invoices/go.sh", "")
    adapter = write_adapter(
        "def run_task(r): return {'output': str(os.access(f'{r[\"skill_dir\"]}/go.sh', os.X_OK))}"
    )
    for mode, rate in ((0o644, 0), (0o755, 1)):
        script.chmod(mode)
        assert (
            cli("eval", "invoices", "--adapter", adapter, "--json").data["candidate"]["pass_rate"]
            == rate
        )


def test_a_row_whose_output_folder_is_gone_is_asked_again(cli):
    make_skill(tasks=[{"prompt": "add", "expectations": CHECKS[1:]}])
    cli("eval", "invoices")
    shutil.rmtree(Path(fill_sheet(lambda row: {"output": "done"})[0]["output_dir"]).parents[1])
    ran = cli("eval", "invoices")
    assert ran.status == 3
    assert "output folder is gone" in ran.err
