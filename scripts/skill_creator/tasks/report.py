"""What there is to say about a task grade."""

from collections import Counter

from ..common.provenance import about_answerers, without_folders
from ..common.stats import TOO_MANY_GAPS, Direction
from ..common.text import clip, count, percent, points
from ..render.report import (
    Cell,
    Chart,
    Dot,
    Items,
    Report,
    Section,
    Table,
    number,
    rate,
    span_of_points,
    tone_of,
)
from .cards import case_cards, seconds
from .grading import Side, TaskGrade, as_scored, case_rate
from .runs import CANDIDATE, NO_SKILL, OLD_SKILL, Grade, TaskRun

MAX_RUNS = 100
INTERVALS = "Bars are 95% intervals."
ABOUT_FAILED_STEPS = "The last step that failed, in a run with the skill that failed a check."
ABOUT_WEAK_CHECKS = "These cannot tell the sides apart. One that always fails may still be right."
HEADINGS = {CANDIDATE: "With the skill", NO_SKILL: "No skill", OLD_SKILL: "Earlier version"}
IN_A_SENTENCE = {
    CANDIDATE: "the skill",
    NO_SKILL: "no skill",
    OLD_SKILL: "the earlier version",
    "challenger": "the challenger",
    "incumbent": "the incumbent",
}
WEAKNESSES = {
    "always-passes": "passes on both sides",
    "always-fails": "fails on both sides",
    "flaky": "changes from run to run",
}


def task_report(grade: TaskGrade) -> Report:
    broken = _broken_guards(grade)
    names = [_heading(grade.candidate), _heading(grade.baseline)]
    not_run = {case.id for case in grade.cases if case.not_run}
    undecided = Table(
        ("Case", "Check", "Why"),
        [one for one in grade.undecided if one.case not in not_run],
        lambda one: [one.case, one.text, one.reason],
    )
    sections = [
        Section("Result", _charts(grade), is_counted=False, is_page_only=True),
        Section("Each side", [_sides(grade)], is_counted=False),
        Section("Cases that scored lower", [_lower(grade, names)], note="One case may be noise."),
        Section("Checks that it fails", [_failed(grade)]),
        Section("Where failing runs went wrong", [_failed_steps(grade)], note=ABOUT_FAILED_STEPS),
        Section("Undecided checks", [undecided], note="These are left out on both sides."),
        Section("Cases that were not run", [_not_run(grade)]),
        Section("Unmeasured", [_unmeasured(grade)]),
        Section("Weak checks", [_weak(grade)], note=ABOUT_WEAK_CHECKS),
        Section("Not applied", [_notes(grade)]),
        Section("Skipped", [Items(grade.skipped)]),
        Section("Cases", [case_cards(grade, names)]),
    ]
    return Report(
        kind="Task report",
        subject=grade.skill_name,
        tone="bad" if broken else tone_of(grade.verdict),
        verdict=[
            *broken,
            _headline(grade),
            *_figures(grade),
            *_outlook(grade),
            *_about_runs(grade),
        ],
        answerers=about_answerers(grade.answered_by),
        sections=sections,
    )


def _heading(side: Side) -> str:
    return HEADINGS.get(side.name, side.name.capitalize())


def _headline(grade: TaskGrade) -> str:
    subject = IN_A_SENTENCE.get(grade.candidate.name, grade.candidate.name)
    baseline = IN_A_SENTENCE.get(grade.baseline.name, grade.baseline.name)
    if not grade.is_measured:
        return "Nothing measured: no case has a result to compare."
    passed = percent(grade.candidate.pass_rate)
    headline = {
        "better": f"{subject.capitalize()} did better than {baseline} on these cases.",
        "worse": f"{subject.capitalize()} did worse than {baseline} on these cases.",
        "too-few": f"Too few runs to tell {subject} from {baseline}: the difference may be noise.",
        "same": f"These runs show no difference between {subject} and {baseline}.",
        "no-baseline": f"{subject.capitalize()} passed {passed} of its checks, with no baseline.",
        "unmeasured": f"No verdict: {TOO_MANY_GAPS}.",
    }[grade.verdict]
    if not_run := sum(bool(case.not_run) for case in grade.cases):
        return f"{headline} That leaves out {not_run:,} of {len(grade.cases):,} cases, not run."
    return headline


def _figures(grade: TaskGrade) -> list[str]:
    lines = []
    if grade.delta is not None:
        rates = f"{percent(grade.candidate.pass_rate)} against {percent(grade.baseline.pass_rate)}"
        gain = f"{points(grade.delta)} over {count(grade.paired_cases, 'case')}"
        lines.append(f"Checks passed: {rates}, {gain} ({span_of_points(grade.interval)}).")
    if blind := grade.blind:
        gaps = f", {blind.unmeasured} unmeasured" if blind.unmeasured else ""
        tally = f"{blind.won} won, {blind.lost} lost, {blind.tied} tied"
        lines.append(f"Blind comparisons: {tally}{gaps}.")
    if grade.undecided:
        lines.append(f"Undecided, and in no rate: {count(len(grade.undecided), 'check')}.")
    return lines


def _broken_guards(grade: TaskGrade) -> list[str]:
    """This comes before any verdict, since no gain makes up for it."""
    broken = dict.fromkeys(
        f"{clip(check.text)} (case {case.id})"
        for case in grade.cases
        for run in case.candidate
        for check in run.grades
        if check.required and check.passed is False
    )
    if not broken:
        return []
    others = f", and {len(broken) - 1:,} more" if len(broken) > 1 else ""
    return [f"A required check failed: {next(iter(broken))}{others}."]


def _about_runs(grade: TaskGrade) -> list[str]:
    runs = [run for case in grade.cases for run in case.candidate if not run.error]
    lines = []
    if grade.partial:
        lines.append(f"Cases or runs may be missing: {grade.partial}.")
    lines += _about_loads(runs)
    if any(run.steps_self_reported for run in runs):
        lines.append("The steps are self-reported: each agent listed its own, and nobody watched.")
    models = {name for side in (grade.candidate, grade.baseline) for name in side.models or ()}
    if models:
        lines.append(f"Model: {clip(', '.join(sorted(models)), 200)}.")
    return lines


def _about_loads(runs: list[TaskRun]) -> list[str]:
    """Nothing, if it loaded wherever it might have, or if no run says."""
    allowed = [run for run in runs if not any(one.fails_case for one in run.grades)]
    tally = Counter(
        run.loaded for run in allowed if run.loaded is not None or run.steps is not None
    )
    if not tally[False] and not tally[None]:
        return []
    unseen = f", and {tally[None]} did not show it" if tally[None] else ""
    return [
        f"Of {count(tally.total(), 'run')} with the skill, {tally[True]} loaded it, "
        f"{tally[False]} did not{unseen}. All of them are counted."
    ]


def _outlook(grade: TaskGrade) -> list[str]:
    if grade.verdict in ("better", "worse"):
        return [about_cases_in_general(grade.in_general)]
    if grade.verdict != "too-few":
        return []
    if grade.judged_apart:
        return [
            "Each side had packed judges of its own, whose leaning could be all the difference. "
            "For a verdict, run `eval --tasks --baseline OLD`, which judges them together."
        ]
    runs = max(len(case.candidate) for case in grade.cases) + (grade.more_runs or MAX_RUNS)
    if not grade.more_runs or runs > MAX_RUNS:
        return ["More runs are unlikely to settle so small a difference. Add harder cases."]
    more = count(grade.more_runs, "more run")
    return [f"About {more} of each case could settle it (--runs {runs}), and so could more cases."]


def about_cases_in_general(claim: Direction) -> str:
    return "On cases in general: " + (
        "too few cases to tell." if claim == "too-few" else f"{claim}."
    )


def _charts(grade: TaskGrade) -> list[Chart]:
    new, old = grade.candidate, grade.baseline
    rates = [
        Dot(_heading(new), new.pass_rate, interval=new.interval),
        Dot(_heading(old), old.pass_rate, interval=old.interval, tone="plain"),
    ]
    paired = count(grade.paired_cases, "paired case")
    gains = [Dot("Checks passed", grade.delta, interval=grade.interval, note=paired)]
    if blind := grade.blind:
        note = "share won minus share lost"
        gains.append(Dot("Blind preference", blind.delta, interval=blind.interval, note=note))
    about_gains = f"The difference in points: right of the dashed line is a gain. {INTERVALS}"
    return [
        Chart(f"Checks passed, as a mean over cases. {INTERVALS}", _measured(rates)),
        Chart(about_gains, _measured(gains), is_signed=True),
    ]


def _measured(dots: list[Dot]) -> list[Dot]:
    return [dot for dot in dots if dot.value is not None]


def _sides(grade: TaskGrade) -> Table:
    has_costs = grade.candidate.cost_usd is not None or grade.baseline.cost_usd is not None

    def cells(side: Side) -> list[Cell]:
        cost = number(side.cost_usd, f"${side.cost_usd or 0:,.4f}")
        return [
            Cell(_heading(side), style="name"),
            rate(side.pass_rate),
            number(side.duration_ms, seconds(side.duration_ms)),
            number(side.tokens),
            number(side.runs),
            number(side.errors),
            *([cost] if has_costs else []),
        ]

    heads = ["Side", "Pass rate", "Time per run", "Tokens per run", "Runs", "Errors"]
    if has_costs:
        heads.append("Cost per run")
    return Table(heads, [side for side in (grade.candidate, grade.baseline) if side.runs], cells)


def _lower(grade: TaskGrade, names: list[str]) -> Table:
    rows = []
    for case in map(as_scored, grade.cases):
        new = case_rate(case.candidate)
        old = case_rate(case.baseline)
        if new is not None and old is not None and round(new - old, 9) < 0:
            rows.append([case.id, rate(new), rate(old)])
    return Table(("Case", *names), rows, list)


def _failed(grade: TaskGrade) -> Table:
    rows = []
    for case in grade.cases:
        failures: dict[str, list[Grade]] = {}
        for check in (check for run in case.candidate for check in run.grades):
            if check.passed is False:
                failures.setdefault(check.text, []).append(check)
        for text, (first, *others) in failures.items():
            marks = {"Required: ": first.required, "Not scored: ": not first.is_scored}
            name = "".join(mark for mark, is_so in marks.items() if is_so) + text
            times = f"{1 + len(others)} of {len(case.candidate)}"
            rows.append(
                [case.id, clip(name, 200), Cell(times, style="number"), _gist(first.evidence)]
            )
    return Table(("Case", "Check", "Runs", "First failure"), rows, list)


def _failed_steps(grade: TaskGrade) -> Table:
    rows = []
    for case in grade.cases:
        failing = (run for run in case.candidate if any(one.passed is False for one in run.grades))
        last_first = (step for run in failing for step in reversed(run.steps or ()))
        if step := next((step for step in last_first if step.error), None):
            why = _gist(f"{step.error}\n{step.output}")
            rows.append([case.id, clip(without_folders(step.subject), 200), without_folders(why)])
    return Table(("Case", "Step", "Its error"), rows, list)


def _gist(printed: str) -> str:
    """A command says at its end why it failed."""
    first, *others = printed.strip().splitlines() or [""]
    return clip(f"{clip(first, 60)} … {others[-1]}" if others else first, 200)


def _not_run(grade: TaskGrade) -> Table:
    rows = [
        [case.id, clip(", ".join(one.text for one in case.checks_not_run or ()), 600), case.not_run]
        for case in grade.cases
        if case.not_run
    ]
    return Table(("Case", "Its checks", "Why"), rows, list)


def _notes(grade: TaskGrade) -> Table:
    cases: dict[str, list[str]] = {}
    for case in grade.cases:
        for note in case.notes or ():
            cases.setdefault(note, []).append(case.id)
    rows = [[clip(", ".join(names), 600), note] for note, names in cases.items()]
    return Table(("Cases", "What"), rows, list)


def _unmeasured(grade: TaskGrade) -> Table:
    cases_by_error: dict[str, dict[str, None]] = {}
    for case in grade.cases:
        errors = [run.error for run in (*case.candidate, *case.baseline) if run.error]
        errors += [one.evidence for one in case.preferences if one.winner is None]
        for error in errors:
            cases_by_error.setdefault(error, {})[case.id] = None

    def cells(error: str) -> list[Cell]:
        return [Cell(clip(", ".join(cases_by_error[error]), 60), error=error)]

    return Table(("Cases",), list(cases_by_error), cells)


def _weak(grade: TaskGrade) -> Table:
    cases: dict[tuple[str, str], list[str]] = {}
    for check in grade.weak_checks:
        cases.setdefault((check.text, WEAKNESSES[check.problem]), []).append(check.case)
    rows = [[*key, clip(", ".join(names), 300)] for key, names in cases.items()]
    return Table(("Check", "Why", "Cases"), rows, list)
