"""A verdict says only what the runs support."""

import random
from pathlib import Path

import pytest

from making import (
    ADD_EUR,
    BILLS,
    BY_KEYWORD,
    DESCRIPTION,
    ECHO,
    PROPOSER,
    QUERIES,
    WEAK,
    calls,
    contains,
    make_skill,
    results,
    write,
)
from skill_creator.loops.confirm import Pair, Run, assess, is_clearly_worse
from skill_creator.tasks.grading import against, grade_tasks
from skill_creator.tasks.runs import CaseResult, Grade, Preference, TaskResults, TaskRun

MARKS = {"1": True, "0": False, "?": None}
SIGN_IN = """
    def run_task(request):
        seen(request)
        if Path("signed-in").exists():
            return {"output": "done: " + request["task"]}
        return {"output": "Please sign in first."}
"""
POLITE = [
    {"prompt": f"answer letter {n}", "expectations": [{"rule": "not_contains", "value": "idiot"}]}
    for n in range(3)
]


def run(marks):
    """A run whose checks went as its marks say. `E` is an error."""
    if marks == "E":
        return TaskRun(error="down")
    return TaskRun(grades=[Grade(f"check {n}", MARKS[mark]) for n, mark in enumerate(marks)])


def task_results(*cases):
    """Each case is the candidate's runs, a slash, and the baseline's."""
    made = []
    for number, case in enumerate(cases):
        new, old = (list(map(run, side.split())) for side in case.split("/"))
        made.append(CaseResult(id=str(number), prompt=f"p{number}", candidate=new, baseline=old))
    return TaskResults(skill_name="s", cases=made)


def graded(*cases, threshold=None):
    return grade_tasks(task_results(*cases), threshold=threshold)


@pytest.mark.parametrize(
    ("cases", "runs", "checks"), [(5, 3, 1), (5, 1, 3), (2, 10, 2), (40, 3, 2)]
)
def test_a_skill_with_no_effect_is_seldom_said_to_have_one(cases, runs, checks):
    rng = random.Random(cases * runs)

    def side(chance):
        marks = ("".join(rng.choices("10", [chance, 1 - chance], k=checks)) for _ in range(runs))
        return " ".join(marks)

    claims = 0
    for _ in range(300):
        chances = [rng.uniform(0.2, 0.8) for _ in range(cases)]
        grade = graded(*(f"{side(chance)}/{side(chance)}" for chance in chances))
        claims += grade.verdict in ("better", "worse") or grade.in_general != "too-few"
    assert claims <= 22  # 5% is 15, with a spread of 4


@pytest.mark.parametrize(
    ("cases", "verdict", "in_general", "more_runs"),
    [
        (["1/0"] * 6, "better", "better", None),
        (["0/1"] * 6, "worse", "worse", None),
        (["1 1 1/0 0 0"] * 2, "better", "too-few", None),
        (["1/0"] * 5, "too-few", "too-few", 1),
        (["1 1 1/0 0 0"], "too-few", "too-few", 3),
        (["1/0", "1/0", "1/0", "0/1"], "too-few", "too-few", 3),
        (["1/0", "0/1"], "same", "too-few", None),
        (["1/", "0/"], "no-baseline", "too-few", None),
        (["1/0"] * 9 + ["E/0"], "better", "better", None),
        (["1/0"] * 8 + ["E/0"], "unmeasured", "too-few", None),
        (["1/0"] * 8 + ["1/E"], "unmeasured", "too-few", None),
    ],
)
def test_a_direction_needs_the_paired_runs_to_show_it(cases, verdict, in_general, more_runs):
    grade = graded(*cases)
    assert (grade.verdict, grade.in_general, grade.more_runs) == (verdict, in_general, more_runs)
    if verdict == "too-few" and grade.interval:
        assert grade.interval[0] <= 0 <= grade.interval[1]


def test_runs_without_a_partner_cannot_turn_a_verdict_round():
    assert graded(*["1 0 0 0/0 "] * 8).verdict == "better"
    assert graded(*["11 00 00 00/10"] * 8).verdict == "too-few"


def test_every_case_weighs_the_same_however_many_runs_it_has():
    many = " ".join("1" * 8) + "/" + " ".join("0" * 8)
    assert graded(many, "1/0", "0/1").verdict == "too-few"


@pytest.mark.parametrize(("wins", "verdict"), [(6, "better"), (5, "too-few"), (0, "worse")])
def test_blind_comparisons_are_held_to_the_same_test(wins, verdict):
    preferences = [Preference("candidate" if n < wins else "baseline") for n in range(6)]
    sides = {"candidate": [TaskRun()] * 6, "baseline": [TaskRun()] * 6}
    case = CaseResult(id="1", prompt="p", preferences=preferences, **sides)
    assert grade_tasks(TaskResults(skill_name="s", cases=[case])).verdict == verdict


def test_an_undecided_check_is_left_out_on_both_sides_and_listed():
    grade = graded("1?/10", "10/1?")
    assert (grade.candidate.pass_rate, grade.baseline.pass_rate, grade.verdict) == (1, 1, "same")
    assert [(check.case, check.text) for check in grade.undecided] == [
        ("0", "check 1"),
        ("1", "check 1"),
    ]


@pytest.mark.parametrize(("decided", "is_met"), [(9, True), (8, False)])
def test_no_threshold_is_met_with_over_a_tenth_undecided(decided, is_met):
    marks = "1" * decided + "?"
    assert graded(f"{marks}/{marks}", threshold=0.5).threshold.met is is_met


def test_two_evals_are_compared_on_the_checks_and_cases_that_they_share():
    grade = grade_tasks(against(task_results("10/", "1/"), task_results("0/", "0/", "1/")))
    assert (grade.delta, grade.skipped) == (1, ["case 2: only the incumbent has it"])


def test_too_few_runs_come_with_the_size_and_what_would_settle_it(cli, write_adapter):
    make_skill(body="Say EUR.\n", tasks=BILLS[:1])
    words = ("eval", "invoices", "--adapter", write_adapter(ECHO))
    ran = cli(*words)
    page = Path("invoices-workspace/report.html").read_text()
    for text in (ran.out, page, cli("grade", "invoices-workspace").out):
        assert all(part in text for part in ("Too few runs", "+100 points", "--runs 6"))
        assert "did better" not in text
    assert "did better than no skill" in cli(*words, "--runs", 6).out


def test_a_trigger_comparison_that_could_be_noise_has_zero_in_its_interval(cli):
    for name, did in (("new.json", True), ("old.json", False)):
        write(name, results([(f"q{n}", True, did) for n in range(5)]))
    comparison = cli("grade", "new.json", "--against", "old.json", "--json").data["comparison"]
    assert (comparison["verdict"], comparison["interval"][0]) == ("too-few", 0)


def test_one_reply_to_every_case_measures_nothing_and_is_not_kept(cli, write_adapter):
    make_skill(tasks=POLITE)
    words = ("eval", "invoices", "--adapter", write_adapter(SIGN_IN), "--label", "m")
    ran = cli(*words, "--threshold", 0.9)
    assert (ran.status, "was met" in ran.out, "Please sign in first." in ran.out) == (
        2,
        False,
        True,
    )
    write("signed-in", "")
    assert cli(*words, "--threshold", 0.9).status == 0


def test_one_reply_that_is_the_right_answer_counts(cli, write_adapter):
    make_skill(tasks=[task | {"expectations": [contains("sign in")]} for task in POLITE])
    assert (
        cli("eval", "invoices", "--adapter", write_adapter(SIGN_IN), "--threshold", 1).status == 0
    )


@pytest.mark.parametrize("tasks", [POLITE, BILLS])
def test_a_loop_stops_early_on_one_reply_to_every_case(cli, write_adapter, tasks):
    make_skill(tasks=tasks)
    ran = cli(
        "improve", "invoices", "--adapter", write_adapter(SIGN_IN + PROPOSER % ADD_EUR), "--json"
    )
    assert (ran.status, ran.data["verdict"], len(calls()) < 15) == (2, "unmeasured", True)
    assert "Please sign in" in ran.data["reasons"][0]


@pytest.mark.parametrize(
    "answer",
    [
        {"verdicts": [{"choice": "cannot tell"}]},
        {"verdicts": [{"choice": "no", "evidence": "I can't open report.docx."}]},
        {"reply": "CANNOT: I have no way to read a .docx"},
    ],
)
@pytest.mark.parametrize("checks", [["Has a table of totals"], []])
def test_a_file_that_the_judge_cannot_open_is_not_a_failure(cli, write_adapter, answer, checks):
    make_skill(tasks=[{"prompt": "write the report", "expectations": checks}])
    adapter = write_adapter(f"""
        def run_task(request):
            Path(request["output_dir"], "report.docx").write_bytes(b"PK\\0" + os.urandom(9))
            return {{"output": "See report.docx"}}

        def judge(request):
            return {answer!r}
    """)
    ran = cli("eval", "invoices", "--adapter", adapter, "--json")
    assert (ran.status, ran.data["candidate"]["pass_rate"], ran.data["delta"]) == (2, None, None)
    assert [check["text"] for check in ran.data["undecided"]] == checks


def test_tune_stops_early_and_suspects_an_adapter_that_never_sees_a_load(cli, write_adapter):
    make_skill(description=WEAK, queries=QUERIES)
    blind = BY_KEYWORD.replace(
        "query.split()[1] in words", "Path('fixed').exists() and query.split()[1] in words"
    )
    words = ("tune", "invoices", "--label", "m", "--adapter")
    adapter = write_adapter(blind + PROPOSER % repr(DESCRIPTION))
    ran = cli(*words, adapter)
    assert (ran.status, "Suspect the adapter" in ran.out, "labels" in ran.out) == (2, True, False)
    assert len(calls()) <= 12
    write("fixed", "")
    assert cli(*words, adapter, "--json").data["adopted"]


def test_a_loop_whose_rewrites_were_all_refused_is_unmeasured_and_says_why(cli, write_adapter):
    make_skill(tasks=BILLS)
    adapter = write_adapter(ECHO + PROPOSER % "request['current'] + 'EUR ' * 300")
    ran = cli("improve", "invoices", "--adapter", adapter)
    assert (ran.status, "too much went unmeasured" in ran.out) == (2, True)
    assert "A rewrite was refused. It has 1," in ran.out


@pytest.mark.parametrize("command", ["eval", "tune"])
def test_a_skill_that_cannot_trigger_is_not_measured_on_triggers(cli, command):
    make_skill(description=f"{DESCRIPTION}\ndisable-model-invocation: true", queries=QUERIES)
    ran = cli(command, "invoices")
    assert (ran.status, "cannot trigger" in ran.err) == (2, True)


def test_a_neighbour_that_cannot_trigger_is_not_listed(cli, write_adapter):
    make_skill(queries=QUERIES)
    make_skill("letters", "Designs letters.\ndisable-model-invocation: true")
    cli("eval", "invoices", "--library", ".", "--adapter", write_adapter(BY_KEYWORD))
    assert calls()[0]["others"] == []


@pytest.mark.parametrize("tasks", [BILLS, BILLS[:2]])
def test_a_candidate_that_loses_every_case_is_worse(cli, write_adapter, tasks):
    text = (make_skill(body="Say EUR.\n", tasks=tasks) / "SKILL.md").read_text()
    candidate = write("mine.md", text.replace("EUR", "nothing"))
    ran = cli(
        "improve", "invoices", "--candidate", candidate, "--adapter", write_adapter(ECHO), "--json"
    )
    assert (ran.status, ran.data["verdict"], ran.data["adopted"]) == (0, "worse", False)


def pairs(*gains):
    one = Run(0, 0, "confirm", 0)
    return [Pair(case, one, one, 0.5, 0.5 + gain / 2) for case, gain in enumerate(gains)]


@pytest.mark.parametrize(("wins", "verdict"), [(6, "too-few"), (7, "too-few"), (8, "adopted")])
def test_half_the_stake_is_on_each_of_two_bets(wins, verdict):
    """Six straight wins multiply a whole stake by 21, but half of one only by 10."""
    assert assess(pairs(*[1] * wins), held_out=(), fixed=()).verdict == verdict


def test_a_few_losses_are_not_called_worse():
    assert [is_clearly_worse(pairs(*[-1] * losses)) for losses in (7, 8)] == [False, True]


@pytest.mark.parametrize("stray", ["b/grading.json", "b/with_skill/grading.json", "grading.json"])
def test_a_grading_file_in_the_wrong_place_is_listed(cli, stray):
    grading = {"expectations": [{"text": "Adds", "passed": True}]}
    for side in ("with_skill", "without_skill"):
        write(f"w/iteration-1/a/{side}/grading.json", grading)
    if "with_skill" in stray:
        write("w/iteration-1/b/with_skill/run-1/grading.json", grading)
    write(f"w/iteration-1/{stray}", grading)
    data = cli("grade", "w", "--json").data
    assert [line.partition(":")[0] for line in data["skipped"]] == [f"iteration-1/{stray}"]
    assert (data["verdict"] == "unmeasured") == stray.startswith("b/")


def test_blind_ties_favour_neither_side():
    ties = CaseResult(
        id="1",
        prompt="p",
        candidate=[TaskRun()] * 8,
        baseline=[TaskRun()] * 8,
        preferences=[Preference("tie")] * 8,
    )
    grade = grade_tasks(TaskResults(skill_name="s", cases=[ties]))
    assert (grade.verdict, grade.blind.delta) == ("same", 0)


def test_a_heavy_undecided_check_holds_back_a_threshold():
    grades = [Grade("heavy", None, weight=100), *(Grade(str(n), True) for n in range(19))]
    case = CaseResult(id="1", prompt="p", candidate=[TaskRun(grades=grades)])
    assert not grade_tasks(TaskResults(skill_name="s", cases=[case]), threshold=0.9).threshold.met


def test_a_skill_that_loses_its_blind_cases_meets_no_threshold():
    runs = [TaskRun()] * 9
    lost = CaseResult(
        id="b", prompt="b", candidate=runs, baseline=runs, preferences=[Preference("baseline")] * 9
    )
    cases = [*task_results("1/1").cases, lost]
    grade = grade_tasks(TaskResults(skill_name="s", cases=cases), threshold=0.9)
    assert (grade.verdict, grade.candidate.pass_rate, grade.threshold.met) == ("worse", 1, False)


def test_a_check_that_only_one_side_was_graded_on_makes_no_difference(cli):
    shared = {"text": "Has a total", "passed": True}
    reworded = {"text": "It has a total.", "passed": True}
    own = {"text": "Is short", "passed": False}
    for case in range(8):
        write(f"w/{case}/with_skill/grading.json", {"expectations": [reworded]})
        write(f"w/{case}/without_skill/grading.json", {"expectations": [shared, own]})
    data = cli("grade", "w", "--json").data
    assert (data["verdict"], len(data["undecided"])) == ("same", 8)


@pytest.mark.parametrize(
    "outcome",
    [
        {"triggers": 0, "runs": 3, "errors": 3},
        {"triggered": False, "timed_out": True},
        {"triggered": False, "status": "error"},
    ],
)
def test_another_tools_failed_run_is_not_a_no(cli, outcome):
    path = write("r.json", [{"query": "q", "should_trigger": False, **outcome}])
    assert cli("grade", path, "--json").data["summary"]["unmeasured"] == 1
