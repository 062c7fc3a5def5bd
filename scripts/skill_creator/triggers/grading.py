"""Grading trigger runs. Every rate is over the queries' verdicts, never over single runs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from ..common import stats
from ..common.data import left_out_if_none
from ..common.provenance import AnsweredBy, has_packed
from ..common.stats import Interval, Threshold
from ..common.text import same_request
from .sets import TriggerRun

ComparisonVerdict = Literal["won", "lost", "tie", "too-few", "unmeasured"]
MISSES_FIRST = {False: 0, None: 1, True: 2}


@dataclass(frozen=True, kw_only=True, slots=True)
class QueryGrade:
    query: str
    should_trigger: bool
    triggers: int
    runs: int  # the measured ones
    trigger_rate: float | None
    triggered: bool | None
    passed: bool | None
    evidence: str
    errors: Sequence[str]


@dataclass(frozen=True, kw_only=True)
class Summary:
    total: int
    passed: int
    failed: int
    unmeasured: int
    accuracy: float | None
    precision: float | None
    recall: float | None
    intervals: dict[str, Interval | None]
    counts: dict[str, tuple[int, int]]  # what each rate is made of

    @property
    def has_too_many_gaps(self) -> bool:
        return stats.too_many_unmeasured(self.unmeasured, self.total)


@dataclass(frozen=True, kw_only=True)
class Comparison:
    verdict: ComparisonVerdict  # the challenger's
    pairs: int
    fixed: Sequence[str]
    broken: Sequence[str]
    p_value: float | None
    delta: float | None
    interval: Interval | None
    unpaired: dict[str, int]  # for each side, the queries that it did not measure
    incumbent: Summary
    descriptions: dict[str, str] | None = left_out_if_none()  # each side's, where its file says


@dataclass(frozen=True, kw_only=True)
class TriggerGrade:
    skill_name: str = ""
    answered_by: Sequence[AnsweredBy] = ()
    summary: Summary
    threshold: Threshold | None = None
    comparison: Comparison | None = None
    queries: Sequence[QueryGrade]  # the misses first

    @property
    def is_measured(self) -> bool:
        has_pairs = self.comparison is None or self.comparison.pairs > 0
        return self.summary.accuracy is not None and has_pairs

    @property
    def is_packed(self) -> bool:
        return has_packed(self.answered_by)

    def held_to(self, threshold: float | None) -> "TriggerGrade":
        doubt = stats.TOO_MANY_GAPS if self.summary.has_too_many_gaps else None
        return replace(self, threshold=stats.hold_to(threshold, self.summary.accuracy, doubt))


def grade_triggers(
    runs: Sequence[TriggerRun], skill_name: str = "", answered_by: Sequence[AnsweredBy] = ()
) -> TriggerGrade:
    """Runs of one query must spell it alike, as the readers make them."""
    by_query: dict[str, list[TriggerRun]] = {}
    for run in runs:
        by_query.setdefault(run.query, []).append(run)
    queries = [_grade_query(group) for group in by_query.values()]
    queries.sort(key=lambda query: MISSES_FIRST[query.passed])
    return TriggerGrade(
        skill_name=skill_name, answered_by=answered_by, summary=_summary(queries), queries=queries
    )


def _grade_query(runs: list[TriggerRun]) -> QueryGrade:
    measured = [run for run in runs if run.triggered is not None]
    triggers = len([run for run in measured if run.triggered])
    triggered = None
    passed = None
    if measured:
        triggered = 2 * triggers >= len(measured)
        passed = triggered == runs[0].should_trigger
    evidence = [run.evidence for run in measured if run.evidence and run.triggered == triggered]
    return QueryGrade(
        query=runs[0].query,
        should_trigger=runs[0].should_trigger,
        triggers=triggers,
        runs=len(measured),
        trigger_rate=stats.ratio(triggers, len(measured)),
        triggered=triggered,
        passed=passed,
        evidence=evidence[0] if evidence else "",
        errors=[run.error or "not filled in" for run in runs if run.triggered is None],
    )


def rate_counts(verdicts: Sequence[tuple[bool, bool]]) -> dict[str, tuple[int, int]]:
    """Hits and totals from (should trigger, triggered) pairs."""
    caught = sum(should and did for should, did in verdicts)
    return {
        "accuracy": (sum(should == did for should, did in verdicts), len(verdicts)),
        "precision": (caught, sum(did for _, did in verdicts)),
        "recall": (caught, sum(should for should, _ in verdicts)),
    }


def _summary(queries: Sequence[QueryGrade]) -> Summary:
    verdicts = [(one.should_trigger, one.triggered) for one in queries if one.triggered is not None]
    counts = rate_counts(verdicts)
    passed, measured = counts["accuracy"]
    return Summary(
        total=len(queries),
        passed=passed,
        failed=measured - passed,
        unmeasured=len(queries) - measured,
        accuracy=stats.ratio(*counts["accuracy"]),
        precision=stats.ratio(*counts["precision"]),
        recall=stats.ratio(*counts["recall"]),
        intervals={name: stats.wilson(*pair) for name, pair in counts.items()},
        counts=counts,
    )


def compare_triggers(challenger: TriggerGrade, incumbent: TriggerGrade) -> Comparison:
    """Query by query, over the queries that both sides measured."""
    new = {same_request(query.query): query for query in challenger.queries}
    old = {same_request(query.query): query for query in incumbent.queries}
    pairs = [(new[key], old[key]) for key in new if key in old and new[key].runs and old[key].runs]
    fixed = [one.query for one, other in pairs if one.passed and not other.passed]
    broken = [one.query for one, other in pairs if other.passed and not one.passed]
    total = len(new.keys() | old.keys())
    p_value = stats.sign_test(len(fixed), len(broken)) if pairs else None
    is_packed = challenger.is_packed or incumbent.is_packed
    verdict: ComparisonVerdict = "too-few"
    if p_value is None or stats.too_many_unmeasured(total - len(pairs), total):
        verdict = "unmeasured"
    elif p_value <= stats.ALPHA and not is_packed:
        verdict = "won" if len(fixed) > len(broken) else "lost"
    elif len(fixed) == len(broken) and len(pairs) >= stats.FEWEST_DECISIVE:
        verdict = "tie"
    interval = stats.mean_interval([bool(one.passed) - bool(other.passed) for one, other in pairs])
    if is_packed:  # one context's leaning may have changed many queries at once
        p_value = None
        interval = None
    sides = {"challenger": challenger.summary, "incumbent": incumbent.summary}
    return Comparison(
        verdict=verdict,
        pairs=len(pairs),
        fixed=fixed,
        broken=broken,
        p_value=p_value,
        delta=stats.ratio(len(fixed) - len(broken), len(pairs)),
        interval=interval if verdict in ("won", "lost") else stats.including_zero(interval),
        unpaired={name: total - side.passed - side.failed for name, side in sides.items()},
        incumbent=incumbent.summary,
    )
