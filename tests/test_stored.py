"""What earlier releases stored still opens, whole. Those releases wrote these workspaces."""

import shutil
from pathlib import Path

import pytest

from making import DESCRIPTION, ROOT, WEAK, fill_sheet, read, rightly, sheet, write

SKILL = Path("invoices/SKILL.md")


@pytest.fixture
def restore(cli):
    """Unpack a stored skill and workspace here. Its temporary folder is in temp/."""

    def unpack(name, version=1):
        stored = read(ROOT / f"tests/stored/version-{version}/{name}.json")
        for folder in stored["folders"]:
            Path(folder).mkdir(parents=True, exist_ok=True)
        for path, text in stored["files"].items():
            write(path, text.replace("{root}", Path.cwd().as_posix()))

    return unpack


def remarks(ran):
    """Some of the stored rewrites repeat each other."""
    return [line for line in ran.err.splitlines() if "same as an earlier version" not in line]


def test_results_grade_as_they_did(cli, restore):
    restore("results")
    assert (
        cli("grade", "invoices-workspace/triggers-001.json", "--json").data["summary"]["passed"]
        == 6
    )
    old = read("invoices-workspace/tasks-002.json")
    new = cli("grade", "invoices-workspace/tasks-002.json", "--json", "--report", "r.html").data
    for key in ("candidate", "baseline", "delta", "cases", "answered_by", "verdict"):
        assert new[key] == old[key]
    assert "totals.csv" in Path("r.html").read_text()
    write("cases.csv", "request,outcome_good\nadd,yes\n")
    assert len(cli("calibrate", "invoices", "cases.csv", "--json").data["results"]) == 2


@pytest.mark.parametrize("kind", ["--triggers", "--tasks"])
def test_a_labels_answers_go_to_the_first_adapter_that_uses_it(cli, restore, kind):
    restore("results")
    shutil.copy("adapter.py", "other.py")

    def counts(adapter):
        data = cli("eval", "invoices", kind, "--label", "m1", "--adapter", adapter, "--json").data
        return [data["answered_by"][0][key] > 0 for key in ("new", "reused")]

    assert [counts("adapter.py"), counts("other.py")] == [[False, True], [True, False]]
    assert cli("eval", "invoices", kind, "--label", "m1").status == 3


def test_a_trigger_sheet_is_taken_from_every_route(cli, restore):
    restore("trigger-sheet")
    assert "m1" in cli("eval", "invoices", "--answers", "answers.json").err
    ran = cli("eval", "invoices", "--label", "m1", "--answers", "answers.json", "--json")
    assert (ran.data["summary"]["passed"], ran.err) == (6, "")


def test_a_task_sheet_is_taken_with_its_files(cli, restore):
    restore("task-sheet")
    assert cli("eval", "invoices", "--tasks").err == ""
    assert [row["kind"] for row in sheet()] == ["judge"] * 3
    assert sum("totals.csv" in row["prompt"] for row in sheet()) == 2


def test_a_judge_sheet_is_taken_although_its_prompts_were_reworded(cli, restore):
    restore("judge-sheet")
    shutil.rmtree("temp")
    for _ in range(2):
        ran = cli("eval", "invoices", "--tasks", "--json")
        assert (ran.data["delta"], ran.data["blind"]["won"], ran.err) == (0.75, 1, "")


@pytest.mark.parametrize("version", [1, 2])
def test_a_tune_goes_on_from_its_rewrites_and_without_packs(cli, restore, version):
    restore("tune-sheet", version)
    while (ran := cli("tune", "invoices", "--apply")).status == 3:
        assert (remarks(ran), "propose" in ran.out) == ([], False)
        assert not any("pack" in row for row in fill_sheet(rightly))
    assert DESCRIPTION in SKILL.read_text()


def test_a_judges_sheet_of_the_second_format_is_taken(cli, restore):
    restore("judge-sheet", version=2)
    ran = cli("eval", "invoices", "--tasks", "--json")
    assert (ran.status, ran.err, ran.data["blind"]["won"]) == (0, "", 1)
    (run,) = ran.data["cases"][0]["candidate"]
    assert [grade["passed"] for grade in run["grades"]] == [True] * 4 + [None]
    assert ([file["name"] for file in run["files"]], "deleted" in run) == (["totals.csv"], False)


def test_rewrites_that_were_asked_for_with_terser_evidence_are_taken(cli, restore):
    restore("improve-sheet", version=2)
    ran = cli("improve", "invoices")
    assert (ran.status, remarks(ran)) == (3, [])
    assert all("Say EUR." in row["skill_text"] for row in sheet())


def test_an_improve_goes_on_from_rewrites_that_had_no_tags(cli, restore):
    restore("improve-sheet")
    while (ran := cli("improve", "invoices", "--apply")).status == 3:
        assert (remarks(ran), "propose" in ran.out) == ([], False)
        fill_sheet(lambda row: {"output": row["task"] + row["skill_text"]})
    assert SKILL.read_text().endswith("Say EUR.\n")


@pytest.mark.parametrize("flags", [[], ["--adapter", "adapter.py"]])
def test_an_adopted_checkpoint_applies_and_undoes(cli, restore, flags):
    restore("adopted")
    original = SKILL.read_text()
    data = cli("tune", "invoices", *flags, "--apply", "--json").data
    assert (data["applied"], data["after"], "report" in data) == (True, 1, False)
    assert SKILL.read_text() == original.replace(WEAK, DESCRIPTION)
    assert (cli("tune", "invoices", "--undo").status, SKILL.read_text()) == (0, original)


def test_an_applied_checkpoint_undoes(cli, restore):
    restore("applied")
    applied = SKILL.read_text()
    assert cli("tune", "invoices", "--undo").status == 0
    assert SKILL.read_text() == applied.replace(DESCRIPTION, WEAK) != applied


def test_an_adapters_unfinished_loop_resumes_and_a_finished_one_is_measured_afresh(cli, restore):
    restore("paused")
    for reused in (12, 0):
        data = cli("tune", "invoices", "--adapter", "adapter.py", "--json").data
        assert sum(one["reused"] for one in data["answered_by"]) == reused
