"""Holding a skill's eval results against what happened in real use."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..asking.workspace import Workspace, workspace_of
from ..common.stats import Interval, mean, rate_difference, ratio, wilson
from ..common.text import percent
from ..render.report import Items, Report, Section, Table
from ..results import Results, read_results
from ..skills.evals import TASKS, TRIGGERS
from ..skills.skill import Skill, with_files
from ..tasks.grading import as_scored
from ..tasks.runs import TaskResults
from ..triggers.grading import grade_triggers, rate_counts
from .field_cases import FieldCase, Misses, add_misses, new_misses, read_field_cases


@dataclass(frozen=True, kw_only=True)
class Rate:
    hits: int
    total: int
    rate: float | None
    interval: Interval | None

    @staticmethod
    def of(counts: tuple[int, int]) -> "Rate":
        hits, total = counts
        return Rate(hits=hits, total=total, rate=ratio(hits, total), interval=wilson(hits, total))

    def __str__(self) -> str:
        if not self.interval:
            return "not measured"
        low, high = map(percent, self.interval)
        return f"{percent(self.rate)} ({self.hits}/{self.total}; {low} to {high})"


@dataclass(frozen=True, kw_only=True)
class RatePair:
    name: str  # accuracy, precision, recall or outcome
    eval: Rate
    field: Rate
    gap: Interval | None  # eval minus field
    disagree: bool | None


@dataclass(frozen=True, kw_only=True)
class Calibration:
    skill_name: str
    cases: int
    disagree: bool | None
    measures: Sequence[RatePair]
    results: Sequence[str]  # the eval results that were used
    misses: Misses
    added: bool


def calibrate_skill(
    skill: Skill, source: Path, paths: Sequence[Path], folder: Path | None, should_add: bool
) -> Calibration:
    cases = read_field_cases(source)
    workspace = workspace_of(skill, folder)
    in_evals: dict[str, tuple[int, int]] = {}
    used = []
    for path in paths or _latest_results(skill, workspace):
        results = read_results(path)
        in_evals |= _eval_counts(results)
        used.append(str(path) if _is_current(results, skill) else f"{path} (of another version)")
    measures = [
        _compare(name, in_evals.get(name, (0, 0)), counts)
        for name, counts in _field_counts(cases).items()
    ]
    compared = [measure.disagree for measure in measures if measure.disagree is not None]
    files = {kind: workspace.cases_file(kind, skill) for kind in (TRIGGERS, TASKS)}
    misses = new_misses(files, cases)
    if should_add:
        add_misses(skill, files, misses)
    return Calibration(
        skill_name=skill.name,
        cases=len(cases),
        disagree=any(compared) if compared else None,
        measures=measures,
        results=used,
        misses=misses,
        added=should_add,
    )


def _latest_results(skill: Skill, workspace: Workspace) -> list[Path]:
    found = [workspace.latest_result("triggers", skill.listed_version)]
    if any(saved.of.job == "tasks" for saved in workspace.state.results):
        found.append(workspace.latest_result("tasks", with_files(skill).version))
    return [path for path in found if path]


def _is_current(results: Results, skill: Skill) -> bool:
    if results.skill_digest:
        return results.skill_digest == with_files(skill).version
    return results.description in ("", skill.description)


def _eval_counts(results: Results) -> dict[str, tuple[int, int]]:
    if not isinstance(results.runs, TaskResults):
        return grade_triggers(results.runs).summary.counts
    # A field outcome is good or not, so a case counts as good when its runs mostly pass everything.
    shares = [
        mean(run.score == 1 for run in as_scored(case).candidate if run.score is not None)
        for case in results.runs.cases
    ]
    good = [share >= 0.5 for share in shares if share is not None]
    return {"outcome": (sum(good), len(good))}


def _field_counts(cases: Sequence[FieldCase]) -> dict[str, tuple[int, int]]:
    labelled = [
        (case.should_trigger, case.triggered)
        for case in cases
        if case.should_trigger is not None and case.triggered is not None
    ]
    outcomes = [
        case.outcome_good
        for case in cases
        if case.outcome_good is not None and case.triggered is not False
    ]
    return rate_counts(labelled) | {"outcome": (sum(outcomes), len(outcomes))}


def _compare(name: str, in_evals: tuple[int, int], in_field: tuple[int, int]) -> RatePair:
    gap = rate_difference(in_evals, in_field)
    disagree = not gap[0] <= 0 <= gap[1] if gap else None
    return RatePair(
        name=name, eval=Rate.of(in_evals), field=Rate.of(in_field), gap=gap, disagree=disagree
    )


def calibration_report(calibration: Calibration) -> Report:
    def cells(pair: RatePair) -> list[str]:
        return [pair.name, str(pair.eval), str(pair.field), "disagree" if pair.disagree else ""]

    rates = Table(("", "evals", "field", ""), calibration.measures, cells)
    return Report(
        kind="Calibration",
        subject=calibration.skill_name,
        tone="warn" if calibration.disagree else "plain",
        verdict=[_headline(calibration)],
        sections=[
            Section("Rates, with 95% intervals", [rates]),
            Section("Eval results used", [Items(calibration.results)]),
            Section("Misses that cannot be added", [Items(calibration.misses.held_back)]),
        ],
    )


def _headline(calibration: Calibration) -> str:
    if calibration.disagree is None and calibration.results:
        return "These cases and the eval results share no rate. Run the other kind of `eval`."
    if calibration.disagree is None:
        return "There are no eval results of this version to hold against these cases. Run `eval`."
    if not calibration.disagree:
        return "No disagreement shows beyond chance. Where intervals are wide, one could be hiding."
    ways = []
    for pair in calibration.measures:
        if pair.disagree and pair.gap:
            ways.append(f"{pair.name} is {'lower' if pair.gap[0] > 0 else 'higher'} in the field")
    return f"The evals and the field disagree: {'; '.join(ways)}."
