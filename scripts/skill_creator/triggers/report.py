"""What there is to say about a trigger grade."""

from collections.abc import Sequence

from ..common.provenance import about_answerers
from ..common.stats import FEWEST_DECISIVE, TOO_MANY_GAPS, pairs_to_settle
from ..common.text import count, points
from ..render.markup import tag
from ..render.report import (
    Cell,
    Chart,
    Dot,
    Report,
    Section,
    Table,
    Tone,
    number,
    span_of_points,
    tone_of,
)
from .grading import Comparison, QueryGrade, Summary, TriggerGrade

NEVER_TRIGGERED = (
    "No query ever triggered the skill. "
    "Suspect the adapter or the installation before the description."
)
PACKED = (
    "Answers from one context can change together. To tell a gain from noise, put the description "
    "in a file and run `tune --candidate FILE`, or measure both again with --no-packs."
)
RATES = {
    "accuracy": "went the right way",
    "precision": "triggers were wanted",
    "recall": "wanted triggers happened",
}
HEADLINES = {
    "won": "The challenger won.",
    "lost": "The challenger lost.",
    "tie": "A tie.",
    "too-few": "Too few cases to tell.",
    "unmeasured": f"No verdict: {TOO_MANY_GAPS}.",
}


def trigger_report(grade: TriggerGrade) -> Report:
    verdict = _about_grade(grade)
    is_clean = len(verdict) == 1 and grade.summary.passed and not grade.summary.failed
    tone: Tone = "good" if is_clean else "warn"
    sections = [Section("Rates over queries", _charts(grade), is_counted=False)]
    if comparison := grade.comparison:
        verdict = _about_comparison(comparison, grade.is_packed) + verdict
        tone = tone_of(comparison.verdict)
        sections += [
            Section("Descriptions", [_descriptions(comparison)], is_counted=False),
            Section("Broken by the challenger", [_changed(grade, comparison.broken)]),
            Section("Fixed by the challenger", [_changed(grade, comparison.fixed)]),
        ]
    sections += [
        Section("Misses", [_queries(grade, passed=False)]),
        Section("Unmeasured", [_queries(grade, passed=None)], note="These count in no rate."),
        Section("Went the right way", [_queries(grade, passed=True)], is_page_only=True),
    ]
    return Report(
        kind="Trigger report",
        subject=grade.skill_name,
        tone=tone,
        verdict=verdict,
        answerers=about_answerers(grade.answered_by),
        sections=sections,
    )


def _about_grade(grade: TriggerGrade) -> list[str]:
    summary = grade.summary
    measured = summary.passed + summary.failed
    if not measured:
        queries = count(summary.total, "query", "queries")
        return [f"Nothing measured: none of the {queries} has an answer."]
    lines = [f"{summary.passed:,} of {count(measured, 'query', 'queries')} went the right way."]
    if summary.unmeasured:
        lines.append(f"Unmeasured, and in no rate: {summary.unmeasured:,} more.")
    if summary.has_too_many_gaps:
        lines.append(f"Do not rely on the rates: {TOO_MANY_GAPS}.")
    wanted = summary.counts["recall"][1]
    if wanted and not any(query.triggers for query in grade.queries):
        lines.append(NEVER_TRIGGERED)
    elif wanted in (0, measured):
        lines.append(
            "Every measured query has the same label, so only one kind of mistake can show."
        )
    return lines


def _about_comparison(comparison: Comparison, is_packed: bool) -> list[str]:
    pairs = count(comparison.pairs, "paired query", "paired queries")
    fixed = len(comparison.fixed)
    broken = len(comparison.broken)
    span = "" if is_packed else f" ({span_of_points(comparison.interval)})"
    lines = [
        HEADLINES[comparison.verdict],
        f"Of {pairs}, it fixes {fixed:,} and breaks {broken:,}: {points(comparison.delta)}{span}.",
    ]
    if comparison.verdict == "too-few" and is_packed:
        lines[0] = "No verdict: the answers were packed."
        lines.append(PACKED)
    elif comparison.verdict == "too-few":
        lines.append(
            f"A verdict needs at least {FEWEST_DECISIVE} queries that change, all one way."
        )
        gains = [1] * fixed + [-1] * broken + [0] * (comparison.pairs - fixed - broken)
        if more := pairs_to_settle(gains):
            lines.append(f"About {count(more, 'more query', 'more queries')} could settle it.")
    if any(comparison.unpaired.values()):
        gaps = (f"{gap:,} for the {side}" for side, gap in comparison.unpaired.items())
        lines.append(f"Unmeasured: {', '.join(gaps)}.")
    return lines


def _charts(grade: TriggerGrade) -> list[Chart]:
    if grade.summary.accuracy is None:
        return []
    caption = "Rates are over queries, not single runs. Bars are 95% intervals."
    comparison = grade.comparison
    if not comparison:
        return [Chart(caption, [_dot(grade.summary, name, "", "accent") for name in RATES])]
    dots = []
    for name in RATES:
        dots.append(_dot(grade.summary, name, ", challenger", "accent"))
        dots.append(_dot(comparison.incumbent, name, ", incumbent", "plain"))
    gain = Dot("Difference", comparison.delta, interval=comparison.interval)
    about_gain = "The challenger's accuracy minus the incumbent's, in points."
    return [Chart(caption, dots), Chart(about_gain, [gain], is_signed=True)]


def _dot(summary: Summary, name: str, side: str, tone: Tone) -> Dot:
    hits, total = summary.counts[name]
    return Dot(
        name.capitalize() + side,
        getattr(summary, name),
        interval=summary.intervals[name],
        note=f"{hits:,} of {total:,} {RATES[name]}",
        tone=tone,
    )


def _descriptions(comparison: Comparison) -> Table:
    known = comparison.descriptions or {}

    def cells(side: str) -> list[Cell]:
        description = known.get(side, "Its results do not say.")
        return [Cell(side.capitalize(), style="name"), Cell(description, style="prose")]

    return Table(("Side", "Description"), ["challenger", "incumbent"] if known else [], cells)


def _changed(grade: TriggerGrade, queries: Sequence[str]) -> Table:
    by_text = {query.query: query for query in grade.queries}
    heads = ("Query", "Should trigger", "Challenger's runs that triggered")
    return Table(heads, [by_text[query] for query in queries], _cells)


def label_cell(should_trigger: bool) -> Cell:
    return Cell("yes", badge="accent") if should_trigger else Cell("no", badge="plain")


def _queries(grade: TriggerGrade, passed: bool | None) -> Table:
    queries = [query for query in grade.queries if query.passed is passed]
    return Table(("Query", "Should trigger", "Runs that triggered"), queries, _cells)


def _cells(query: QueryGrade) -> list[Cell]:
    evidence = tag("small", query.evidence) if query.evidence else None
    error = ""
    if query.errors:
        causes = "; ".join(dict.fromkeys(query.errors))
        error = f"{count(len(query.errors), 'run')} unmeasured: {causes}"
    return [
        Cell(query.query, style="prose", detail=evidence, error=error),
        label_cell(query.should_trigger),
        number(query.trigger_rate, f"{query.triggers:,} of {query.runs:,}"),
    ]
