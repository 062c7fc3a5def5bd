"""What there is to say about a loop."""

from functools import partial

from ..common.provenance import about_answerers
from ..common.text import clip, count, percent, points, signed
from ..render.charts import badge
from ..render.markup import Content, Html, tag
from ..render.page import fold, long_text
from ..render.report import (
    Cards,
    Cell,
    Chart,
    Diff,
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
from ..tasks.cards import side_by_side
from ..tasks.report import INTERVALS, about_cases_in_general
from .confirm import LoopVerdict
from .history import CaseChange, LoopResult, Step

HEADLINES: dict[LoopVerdict, str] = {
    "adopted": "Adopted: the rewrite is ahead of the original on these cases, in fresh runs.",
    "nothing-fails": "Nothing adopted: nothing fails on the training cases.",
    "no-better": "Nothing adopted: no rewrite was ahead of the original.",
    "too-few": "Nothing adopted: too few cases to tell the best rewrite's lead from noise.",
    "held-out-behind": "Nothing adopted: the held-out cases leave the rewrite in doubt.",
    "worse": "Nothing adopted: the rewrite did worse than the original, in fresh runs.",
    "steals": "Nothing adopted: the best rewrite takes queries that belong to neighbouring skills.",
    "unmeasured": "Nothing adopted: too much went unmeasured.",
}
ADVICE: dict[LoopVerdict, str] = {
    "nothing-fails": "Add harder cases, best from real use.",
    "no-better": "Check the labels and checks, then try your own edit with --candidate.",
    "too-few": "Add cases like the ones that fail, and run the loop again.",
    "held-out-behind": "It lost most of the pairs that differed there. Add more varied cases.",
    "steals": "Add those queries to the trigger set as near misses, and run the loop again.",
    "unmeasured": "Fix the cause, and run the same command again.",
}


def loop_report(result: LoopResult) -> Report:
    changes = sorted(result.cases, key=lambda case: (not case.gain, case.gain or 0))  # losses first
    with_runs = [case for case in changes if case.before_run or case.after_run]
    heads = ("Case", "Pairs of runs", "Before", "After", "Points")
    texts = [step for step in result.iterations if step.text]
    calls = [[kind, number(calls)] for kind, calls in result.calls.items() if calls]
    shown_on_page = partial(Section, is_page_only=True)
    return Report(
        kind="Description tuning" if result.command == "tune" else "Improvement loop",
        subject=result.skill_name,
        tone=tone_of(result.verdict),
        verdict=[HEADLINES[result.verdict], *_figures(result), *_caveats(result)],
        answerers=about_answerers(result.answered_by),
        sections=[
            shown_on_page("Before and after", _before_and_after(result), is_counted=False),
            Section(
                "The change",
                [Diff(result.diff.rstrip("\n").split("\n") if result.diff else [])],
                is_counted=False,
                is_page_only=not result.adopted,
            ),
            Section("Taken from neighbouring skills", [Items(result.stolen)]),
            Section("Versions, with their training scores", [_attempts(result)], is_counted=False),
            shown_on_page("Case by case", [Table(heads, changes, _cells), Cards(with_runs, _runs)]),
            shown_on_page(
                "Every version", [Cards([texts] if texts else [], _texts)], is_counted=False
            ),
            Section("Calls", [Table(("Kind", "Calls"), calls, list)], is_counted=False),
        ],
    )


def _figures(result: LoopResult) -> list[str]:
    lines = []
    if result.before is not None and result.after is not None:
        cases = count(len(result.cases), "case")
        lines.append(f"On {cases}: {percent(result.before)} before, {percent(result.after)} after.")
        in_general = about_cases_in_general(result.in_general)
        if not result.held_out_cases:
            lines.append(f"With so few cases nothing was held out. {in_general}")
        elif result.held_out_delta is not None:
            gain = f"{points(result.held_out_delta)} ({span_of_points(result.held_out_interval)})"
            lines.append(f"Held out: {gain}. {in_general}")
    if any(result.errors.values()):
        errors = (f"{number} for the {side}" for side, number in result.errors.items())
        lines.append(f"Errors: {', '.join(errors)}.")
    return lines


def _caveats(result: LoopResult) -> list[str]:
    lines = list(result.reasons)
    if result.false_adoption_bound is None:
        lines.append(
            "The answers were self-assessed, so nothing bounds the chance that it is noise."
        )
    elif result.adopted:
        chance = percent(result.false_adoption_bound)
        lines.append(f"A rewrite that is no better has at most a {chance} chance of being adopted.")
        if result.earlier_loops:
            loops = count(result.earlier_loops, "earlier loop")
            lines.append(f"Each loop is another such chance, and {loops} ran on this skill.")
        if result.batch_size > 1:
            lines.append(
                f"Each skill is another such chance, and this batch has {result.batch_size}."
            )
    if result.by_hand and result.verdict in ("no-better", "too-few"):
        lines.append(
            "A worksheet's budget shows a plain gain but not a slight one. --rounds raises it."
        )
    if result.verdict in ADVICE:
        lines.append(ADVICE[result.verdict])
    return lines


def _before_and_after(result: LoopResult) -> list[Cards | Chart]:
    if not result.finalist:
        return []
    blocks: list[Cards | Chart] = [Cards([result], _scores)]
    if result.held_out_delta is not None:
        cases = count(result.held_out_cases, "case")
        dot = Dot("Held out", result.held_out_delta, interval=result.held_out_interval, note=cases)
        caption = f"After minus before in points, on cases that no rewrite saw. {INTERVALS}"
        blocks.append(Chart(caption, [dot], is_signed=True))
    return blocks


def _scores(result: LoopResult) -> Html:
    texts = {step.version: step.text for step in result.iterations}

    def side(title: str, score: float | None, version: str) -> Html:
        description = tag("p.prose", texts[version]) if result.command == "tune" else None
        return tag("div", tag("h3", title), tag("p.score", percent(score)), description)

    fate = "adopted" if result.adopted else "not adopted"
    before = side("Before (v0)", result.before, "v0")
    after = side(f"After ({result.finalist}, {fate})", result.after, result.finalist or "v0")
    return tag("div.card", tag("div.pair", before, after))


def _label(step: Step) -> str:
    return f"{step.version}, from {step.parent}" if step.parent else step.version


def _attempts(result: LoopResult) -> Chart:
    dots = [
        Dot(
            _label(step),
            step.expectation_pass_rate,
            note=step.reason or step.note,
            tone=tone_of(step.outcome),
            badge=step.outcome,
        )
        for step in result.iterations
    ]
    caption = "The dashed line is the original. These scores chose the winner, so they flatter it."
    return Chart(caption, dots, mark=dots[0].value if dots else None)


def _texts(steps: list[Step]) -> Html:
    folds = (
        fold(
            [tag("b", _label(step)), " ", badge(step.outcome), " ", step.note], long_text(step.text)
        )
        for step in steps
    )
    return tag("div.card", folds)


def _held_out(case: CaseChange) -> Content:
    return [" ", badge("held out", "accent")] if case.held_out else None


def _cells(case: CaseChange) -> list[Cell]:
    gain = number(case.gain, "0")
    if case.gain:
        gain = number(case.gain, signed(case.gain), badge="good" if case.gain > 0 else "bad")
    prompt = Cell(clip(case.prompt, 300), detail=_held_out(case))
    return [prompt, number(case.pairs), rate(case.before), rate(case.after), gain]


def _runs(case: CaseChange) -> Html:
    pair = side_by_side(("Before", "After"), case.before_run, case.after_run)
    return tag("article.card", tag("blockquote.prose", case.prompt, _held_out(case)), pair)
