import csv
import io
import random

import pytest

from making import results, write
from skill_creator.common.tables import read_table, to_sheet

ROWS = [
    ("a", True, True),
    ("b", True, False),
    ("c", False, False),
    ("d", False, True),
    ("e", True, True),
]


def summary(cli, content, name="results.json"):
    return cli("grade", write(name, content), "--json").data["summary"]


def test_rates_are_over_queries_with_the_misses_first(cli):
    data = cli(
        "grade", write("r.json", results([*ROWS, ("a", True, False), ("f", True, None)])), "--json"
    ).data
    counts = {key: data["summary"][key] for key in ("total", "passed", "failed", "unmeasured")}
    assert counts == {"total": 6, "passed": 3, "failed": 2, "unmeasured": 1}
    assert [data["summary"][key] for key in ("accuracy", "precision", "recall")] == pytest.approx(
        [0.6, 2 / 3, 2 / 3]
    )
    assert [query["query"] for query in data["queries"]] == list("bdface")


def test_precision_is_over_what_triggered_and_recall_over_what_should(cli):
    rates = summary(cli, results([("a", True, True), ("b", False, True), ("c", False, True)]))
    assert (rates["precision"], rates["recall"]) == (pytest.approx(1 / 3), 1)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "r.csv",
            "query,should_trigger,triggered\na,yes,TRUE\nb,y,No\nc,0,否\nd,false,是\ne,1,1\n",
        ),
        (
            "r.csv",
            "\ufeffsep=;\r\nMay\r\n Query ;Should Trigger;TRIGGERED;\r\n;;\r\n"
            "a;y;y\r\nb;y;n\r\nc;n;n\r\nd;n;y\r\ne;y;y",
        ),
        (
            "r.csv",
            "```csv\nquery,should_trigger,triggered\na,y,y\nb,y,n\nc,n,n\nd,n,y\ne,y,y\n```\n",
        ),
        (
            "r.tsv",
            "prompt\tshouldTrigger\ttriggered\n"
            + "".join("\t".join(map(str, row)) + "\n" for row in ROWS),
        ),
        ("r.json", results([(q, str(should), str(did).lower()) for q, should, did in ROWS])),
        (
            "r.json",
            {
                "results": [
                    {"query": q, "should_trigger": s, "triggers": 1 + d, "runs": 3}
                    for q, s, d in ROWS
                ]
            },
        ),
    ],
)
def test_every_way_of_saving_gives_the_same_grade(cli, name, content):
    assert summary(cli, content, name) == summary(cli, results(ROWS))


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        (
            "r.csv",
            "query,should_trigger,triggered\na,y,y\nb,y,maybe\n",
            'row 3: `triggered` is "maybe"',
        ),
        ("r.csv", "query,should_trigger,triggered\na,y,y,spilled\n", "row 2: more cells"),
        ("r.csv", 'query,should_trigger,triggered\n"a,y,y\nb,y,y\n', "quote"),
        (
            "r.csv",
            "query,should_trigger,triggered\né,y,y\n".encode("cp1252"),
            "line 2: not UTF-8",
        ),
        (
            "r.json",
            results([("same  one", True, True), ("same one", False, True)]),
            "labelled both ways",
        ),
        ("r.json", results([("a", None, True)]), "`should_trigger` is missing"),
        ("r.json", [{"query": "a", "should_trigger": True}], "nothing measured"),
        ("r.json", '{"results": [\n{"query": "a",}]}', "line 2"),
        ("r.json", "[" * 100_000, "not valid JSON"),
        ("r.json", {"format_version": 2, **results(ROWS)}, "newer"),
        ("r.xlsx", "", "as CSV"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_unusable_input_is_refused_with_its_place(cli, name, content, said):
    ran = cli("grade", write(name, content))
    assert ran.status == 2
    assert name in ran.err
    assert said in ran.err


def test_errors_are_never_a_no(cli):
    rows = [
        {"query": q, "should_trigger": should, "triggered": False, "error": "crash"}
        for q, should, _ in ROWS
    ]
    ran = cli("grade", write("r.json", rows), "--json")
    assert (ran.status, ran.data["summary"]["accuracy"]) == (2, None)
    assert "Nothing measured" in cli("grade", "r.json").out


def test_never_triggering_points_at_the_adapter(cli):
    assert (
        "Suspect the adapter"
        in cli("grade", write("r.json", results([(q, s, False) for q, s, _ in ROWS]))).out
    )


def test_a_threshold_needs_the_rate_and_enough_measured(cli):
    write("r.json", results(ROWS))
    write("gaps.json", results([("a", True, True), ("b", True, None)]))
    pairs = [("r.json", 0.6), ("r.json", 0.61), ("gaps.json", 0.5)]
    assert [cli("grade", name, "--threshold", rate).status for name, rate in pairs] == [0, 1, 1]


@pytest.mark.parametrize(
    ("new", "old", "verdict"),
    [
        ("1111111111", "0000001111", "won"),
        ("0000001111", "1111111111", "lost"),
        ("1111111111", "0000011111", "too-few"),
        ("1111111110", "0111111111", "tie"),
        ("11", "11", "too-few"),
        ("11111111--", "0000000011", "unmeasured"),
    ],
)
def test_comparison(cli, new, old, verdict):
    for name, marks in (("new.json", new), ("old.json", old)):
        write(
            name,
            results(
                [(f"q{n}", True, None if mark == "-" else mark) for n, mark in enumerate(marks)]
            ),
        )
    assert (
        cli("grade", "new.json", "--against", "old.json", "--json").data["comparison"]["verdict"]
        == verdict
    )


def grading(*passed, key="expectations"):
    return {
        key: [{"text": f"check {n}", "passed": ok} for n, ok in enumerate(passed)],
        "summary": {"pass_rate": 0.1},
    }


def test_a_graded_workspace_goes_by_role_and_by_case(cli):
    write("w/iteration-2/a/with_skill/grading.json", grading(False))
    for run in ("run-1", "run-2", "run-3"):
        write(f"w/iteration-10/a/with_skill/{run}/grading.json", grading(True, True))
    write("w/iteration-10/a/with_skill/run-4/grading.json", "{broken")
    write("w/iteration-10/a/with_skill/run-1/timing.json", {"total_tokens": 50, "duration_ms": 0})
    write("w/iteration-10/a/old_skill/run-1/grading.json", grading(True, False))
    write("w/iteration-10/b/with_skill/grading.json", grading(True, False, key="assertion_results"))
    write("w/iteration-10/b/old_skill/grading.json", grading(False, False))
    data = cli("grade", "w", "--json").data
    assert (data["candidate"]["pass_rate"], data["baseline"]["pass_rate"], data["delta"]) == (
        0.75,
        0.25,
        0.5,
    )
    assert (data["baseline"]["name"], data["baseline"]["tokens"]) == ("old_skill", None)
    assert (data["candidate"]["tokens"], data["candidate"]["duration_ms"]) == (50, None)
    assert ["iteration-2" in data["skipped"][0], "run-4" in data["skipped"][1]] == [True, True]
    assert {weak["problem"] for weak in data["weak_checks"]} == {"always-passes", "always-fails"}
    assert cli("grade", "w/iteration-10/a/with_skill").status == 2


def test_any_text_survives_a_sheet_and_none_is_a_formula(tmp_path):
    rng = random.Random(5)
    pieces = ["a", ",", ";", '"', "\n", "\t", "=", "@", "-", "+", " ", "读"]
    texts = ["".join(rng.choices(pieces, k=rng.randint(1, 8))) for _ in range(500)]
    sheet = to_sheet(["id", "text"], enumerate(texts)).lstrip("\ufeff")
    assert not any(
        cell.lstrip()[:1] in tuple("=+-@") for row in csv.reader(io.StringIO(sheet)) for cell in row
    )
    assert [
        row.cells["text"].removeprefix("'")
        for row in read_table(write(tmp_path / "x.csv", sheet), [], ["id"]).rows()
    ] == texts


def test_a_report_replaces_only_a_report(cli):
    path = write("r.json", results(ROWS))
    assert [
        cli("grade", path, "--report", name).status for name in ("r.html", "r.html", "r.json")
    ] == [0, 0, 2]
    assert path.read_text().startswith("{")
