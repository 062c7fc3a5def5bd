import csv
import json
from pathlib import Path

import pytest

from making import DESCRIPTION, QUERIES, fill_sheet, make_skill, read, write
from skill_creator.asking.workspace import open_workspace

SHEET = Path("invoices-workspace/worksheet.json")


def rightly(row):
    return {"triggered": "invoice" in row["query"]}


@pytest.fixture
def rows(cli):
    make_skill(queries=QUERIES)
    assert cli("eval", "invoices").status == 3
    return read(SHEET)


def accuracy(cli, *flags):
    return cli("eval", "invoices", "--json", *flags).data["summary"]["accuracy"]


def test_rows_are_blind_and_a_third_run_is_asked_only_where_it_decides(cli, rows):
    assert len(rows) == 20
    assert "should_trigger" not in SHEET.read_text(encoding="utf-8")
    fill_sheet(lambda row: {"triggered": rightly(row)["triggered"] != (row == rows[0])})
    assert cli("eval", "invoices").status == 3
    assert [row["query"] for row in fill_sheet(rightly)] == [rows[0]["query"]]
    assert accuracy(cli) == 1
    assert cli("grade", "invoices-workspace/results.json", "--json").data["summary"]["passed"] == 10
    assert not list(Path("../temp").iterdir())


def test_answers_come_from_every_route_at_once(cli, rows):
    fill_sheet(lambda row: rightly(row) if row in rows[:5] else None)
    with SHEET.with_suffix(".csv").open(encoding="utf-8-sig", newline="") as sheet:
        cells = list(csv.DictReader(sheet))[5:10]
    write(
        "part.csv",
        "ID;Triggered\n"
        + "".join(f"{c['id']};{'是' if 'invoice' in c['query'] else 'no'}\n" for c in cells),
    )
    write("download.json", [{"id": row["id"], **rightly(row)} for row in rows[10:15]])
    for row in rows[15:]:
        assert Path(row["prompt_file"]).read_text(encoding="utf-8") == row["prompt"]
        write(row["reply_file"], f"Well, yes or no?\n```json\n{json.dumps(rightly(row))}\n```")
    assert accuracy(cli, "--answers", "part.csv", "--answers", "download.json") == 1
    assert accuracy(cli) == 1


def test_a_half_filled_sheet_keeps_its_answers(cli, rows):
    fill_sheet(lambda row: rightly(row) if row in rows[:7] else None)
    assert cli("eval", "invoices").status == 3
    assert {row["id"] for row in read(SHEET)} == {row["id"] for row in rows[7:]}


@pytest.mark.parametrize(
    "damage", [lambda text: text[:-9], lambda text: text.replace(": null", ': "maybe"', 1)]
)
def test_an_unreadable_sheet_is_never_overwritten(cli, rows, damage):
    damaged = write(SHEET, damage(SHEET.read_text(encoding="utf-8"))).read_bytes()
    ran = cli("eval", "invoices")
    assert (ran.status, SHEET.read_bytes()) == (2, damaged)
    assert "worksheet.json" in ran.err


def test_a_mistake_can_be_corrected_in_the_sheet_or_in_a_file(cli):
    make_skill(queries=QUERIES)
    cli("eval", "invoices", "--runs", 1)
    rows = fill_sheet(lambda row: {"triggered": True})
    assert accuracy(cli, "--runs", 1) == 0.5
    fill_sheet(rightly)
    assert "corrects" in cli("eval", "invoices", "--runs", 1).err
    write("fix.json", [{"id": rows[0]["id"], "triggered": not rightly(rows[0])["triggered"]}])
    assert accuracy(cli, "--runs", 1, "--answers", "fix.json") == 0.9
    assert accuracy(cli, "--runs", 1) == 0.9


def test_conflicting_answers_are_refused(cli, rows):
    for name, triggered in (("a.json", True), ("b.json", False)):
        write(name, [{"id": rows[0]["id"], "triggered": triggered}])
    ran = cli("eval", "invoices", "--answers", "a.json", "--answers", "b.json")
    assert ran.status == 2
    assert all(part in ran.err for part in ("a.json", "b.json", rows[0]["id"]))


def test_answers_to_an_edited_description_are_named_and_kept(cli, rows):
    fill_sheet(rightly)
    make_skill(description="Another description.")
    ran = cli("eval", "invoices")
    assert ran.status == 3
    assert "20 stale answers" in ran.err
    make_skill()
    assert accuracy(cli) == 1


def test_answers_are_kept_per_answerer(cli, rows):
    fill_sheet(rightly)
    assert cli("eval", "invoices", "--label", "other").status == 3
    assert cli("eval", "invoices", "--method", "self-assessed").status == 3
    assert len(fill_sheet(rightly)) == 10
    assert "not independent" in cli("eval", "invoices", "--method", "self-assessed").out
    assert accuracy(cli) == 1


def test_fresh_asks_once_more_and_then_resumes(cli, rows):
    fill_sheet(rightly)
    cli("eval", "invoices")
    assert cli("eval", "invoices", "--fresh").status == 3
    fill_sheet(lambda row: {"triggered": True})
    assert accuracy(cli, "--fresh") == 0.5


def test_observed_rows_come_with_the_version_to_install(cli):
    make_skill(queries=QUERIES)
    cli("eval", "invoices", "--method", "observed", "--description", "New: and better")
    copy = Path(read(SHEET)[0]["install"])
    assert [path.name for path in copy.iterdir()] == ["SKILL.md"]
    assert '"New: and better"' in (copy / "SKILL.md").read_text()
    assert DESCRIPTION in Path("invoices/SKILL.md").read_text()
    assert not list(Path("invoices-workspace").rglob("SKILL.md"))


def test_a_challenger_leaves_the_incumbent_to_compare_with(cli, rows):
    fill_sheet(lambda row: {"triggered": "invoice" not in row["query"]})
    cli("eval", "invoices")
    cli("eval", "invoices", "--description", "Better")
    fill_sheet(rightly)
    words = cli("eval", "invoices", "--description", "Better").out.split()[-4:]
    assert cli(*words).out.startswith("The challenger won")


def test_a_results_file_that_a_person_wrote_is_saved(cli, rows):
    write("invoices-workspace/results.json", "mine")
    fill_sheet(rightly)
    cli("eval", "invoices")
    assert Path("invoices-workspace/saved/001-results.json").read_text() == "mine"


def test_a_log_cut_at_any_byte_resumes(cli, rows):
    fill_sheet(rightly)
    cli("eval", "invoices")
    log = Path("invoices-workspace/answers.jsonl")
    whole = log.read_bytes()
    for size in (0, 7, whole.index(b"\n"), whole.index(b"\n") + 1, len(whole) - 2):
        log.write_bytes(whole[:size])
        assert accuracy(cli) == 1
        assert log.read_bytes() == whole


def test_a_second_command_on_a_workspace_is_refused(cli, rows):
    with open_workspace(SHEET.parent, Path("invoices")):
        ran = cli("eval", "invoices")
    assert ran.status == 2
    assert "another command" in ran.err


def test_finishing_one_sheet_leaves_anothers_replies(cli, rows):
    cli("eval", "invoices", "--prompt", "hi")
    for row in rows:
        write(row["reply_file"], json.dumps(rightly(row)))
    fill_sheet(lambda row: {"output": "hello"})
    assert cli("eval", "invoices", "--prompt", "hi").status == 0
    assert accuracy(cli) == 1


def test_every_unreadable_reply_is_named_and_the_rest_are_kept(cli, rows):
    for row in rows:
        write(row["reply_file"], "Perhaps so" if row in rows[:2] else json.dumps(rightly(row)))
    ran = cli("eval", "invoices")
    assert (ran.status, [row["id"] in ran.err for row in rows[:3]]) == (3, [True, True, False])
    assert "stale" not in ran.err
    fill_sheet(lambda row: {"error": "rambled"} if row in rows[:2] else None)
    cli("eval", "invoices")
    assert len(read(SHEET)) <= 2


def test_a_row_that_contradicts_itself_is_refused(cli, rows):
    fill_sheet(lambda row: {"triggered": False, "reply": "yes"})
    assert "contradicts" in cli("eval", "invoices").err


def test_fresh_for_one_answerer_keeps_anothers_answers(cli, rows):
    fill_sheet(rightly)
    cli("eval", "invoices")
    cli("eval", "invoices", "--label", "other", "--fresh")
    assert accuracy(cli) == 1


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("answers.jsonl", "false", '"no"'),
        ("skill-workspace.json", '"runs": [', '"runs": 1, "x": ['),
        (".lock", "", "junk" * 9),
    ],
)
def test_a_damaged_workspace_file_is_named(cli, rows, name, old, new):
    fill_sheet(rightly)
    cli("eval", "invoices")
    path = SHEET.with_name(name)
    write(path, path.read_text().replace(old, new))
    ran = cli("eval", "invoices")
    assert ran.status == 2
    assert name in ran.err
