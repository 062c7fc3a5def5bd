"""A case's runs on a page: the outputs side by side, their grades, and a box for feedback."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import zip_longest

from ..common.data import as_string
from ..common.provenance import without_folders
from ..common.snapshots import digest
from ..common.steps import Step
from ..common.text import count, one_line, percent
from ..render.charts import badge
from ..render.markup import Content, Html, tag
from ..render.page import bullets, excerpt, fold, folder_hider, long_text, rest, with_code
from ..render.report import Cards
from ..skills.secrets import without_secrets
from .grading import TaskGrade, as_scored, case_rate
from .previews import Gallery, markdown
from .runs import NO_SKILL, CaseResult, Grade, Preference, TaskRun

# Characters of markup, embedded files apart. Past the first, runs are shown in brief. Past the
# second, their steps are only counted.
ROOM_IN_FULL = 10_000_000
ROOM_FOR_STEPS = 15_000_000
BRIEF_REPLY = 2000
MAX_STEPS = 500
MAX_STEP_TEXT = 10_000
MAX_GIST = 160
OUTCOMES = {True: "pass", False: "fail", None: "undecided"}
IN_BRIEF = "Shown in brief, to keep this report small. The command's --json output has it all."


class Standing(IntEnum):
    """In the order in which runs are shown."""

    FAILED = 0
    UNMEASURED = 1
    FINE = 2


@dataclass(frozen=True, eq=False)
class Pair:
    """A run of the version under test, and the run that it is set against."""

    candidate: TaskRun | None
    baseline: TaskRun | None = None
    blind: Preference | None = None
    scores: str = ""

    @property
    def standing(self) -> Standing:
        run = self.candidate
        grades = run.grades if run else ()
        outcomes = [grade.passed for grade in grades if grade.is_scored or grade.required]
        if False in outcomes or (self.blind and self.blind.winner == "baseline"):
            return Standing.FAILED
        has_error = any(one and one.error for one in (run, self.baseline))
        if has_error or None in outcomes or (self.blind and self.blind.winner is None):
            return Standing.UNMEASURED
        return Standing.FINE


@dataclass(frozen=True, kw_only=True)
class Sides:
    candidate: str
    baseline: str
    baseline_has_skill: bool = True
    is_baseline_first: bool = False


def seconds(milliseconds: float | None) -> str:
    if milliseconds is None:
        return ""
    if milliseconds < 1000:
        return f"{milliseconds:.0f} ms"
    return f"{milliseconds / 1000:,.1f} s"


class Runs:
    """Every run of a page. They are drawn failures first, so that those get the room."""

    def __init__(self, pairs: Iterable[Pair]) -> None:
        places = [(pair, is_baseline) for pair in pairs for is_baseline in (False, True)]
        places.sort(key=lambda place: (place[0].standing, place[1]))
        runs = {}
        for pair, is_baseline in places:
            if run := pair.baseline if is_baseline else pair.candidate:
                runs[pair, is_baseline] = run
        self._gallery = Gallery(file for run in runs.values() for file in run.files)
        self._size = 0
        self._outputs = {place: self._output(run) for place, run in runs.items()}

    def _output(self, run: TaskRun) -> Html:
        is_brief = self._size > ROOM_IN_FULL
        parts: list[Content] = []
        if run.error:
            parts.append(tag("p.prose", badge("unmeasured"), " ", without_folders(run.error)))
        if run.output:
            parts.append(long_text(run.output, BRIEF_REPLY) if is_brief else markdown(run.output))
        embedded = self._gallery.embedded_size
        if run.files:
            parts.append(self._gallery.draw(run.files, is_brief))
        if run.deleted:
            names = bullets(run.deleted, lambda name: tag("code", name), limit=MAX_STEPS)
            title = f"Deleted {count(len(run.deleted), 'file')}"
            parts.append(tag("div.deleted", fold(title, names)))
        if not parts:
            parts.append(tag("p.muted", "No output on record."))
        parts.insert(0, _steps(run, is_brief, is_listed=self._size <= ROOM_FOR_STEPS))
        if is_brief:
            parts.append(tag("small", IN_BRIEF))
        output = tag("div.output", parts)
        self._size += len(output) - (self._gallery.embedded_size - embedded)
        return output

    def draw(self, pairs: Sequence[Pair], sides: Sides) -> Content:
        """One case's pairs. The first is open, and so is each that fails in a new way."""
        if len(pairs) == 1:
            return self._side_by_side(pairs[0], sides)
        numbered = sorted(enumerate(pairs, 1), key=lambda one: one[1].standing)
        folds: list[Html] = []
        seen: list[list[bool | None]] = []
        for number, pair in numbered:
            title = f"Run {number} of {len(pairs)}: {pair.scores}".removesuffix(": ")
            outcomes = [grade.passed for grade in pair.candidate.grades] if pair.candidate else []
            is_open = not folds or (pair.standing == Standing.FAILED and outcomes not in seen)
            seen.append(outcomes)
            drawn = self._side_by_side(pair, sides)
            folds.append(fold([title, " ", _mark(pair)], drawn, is_open=is_open))
        return folds

    def _side_by_side(self, pair: Pair, sides: Sides) -> Html:
        note = None
        if pair.blind:
            winners = {
                "candidate": badge(sides.candidate, "good"),
                "baseline": badge(sides.baseline, "bad"),
                "tie": badge("tie"),
                None: badge("unmeasured"),
            }
            title = tag("b", "Blind preference ")
            note = tag("p.blind", title, winners[pair.blind.winner], " ", pair.blind.evidence)
        runs = []
        if pair.candidate:
            heading = _heading(sides.candidate, pair.candidate, has_skill=True)
            runs.append([heading, _grades(pair.candidate.grades), self._outputs[pair, False]])
        if pair.baseline:
            heading = _heading(sides.baseline, pair.baseline, sides.baseline_has_skill)
            runs.append([heading, _grades(pair.baseline.grades), self._outputs[pair, True]])
        if sides.is_baseline_first:
            runs.reverse()
        return tag("div", note, tag("div.pair", (tag("div.run", run) for run in runs)))


def _mark(pair: Pair) -> Content:
    if pair.blind and pair.blind.winner:
        return badge({"candidate": "won", "baseline": "lost", "tie": "tied"}[pair.blind.winner])
    if pair.standing == Standing.FINE:
        return None
    return badge("fail") if pair.standing == Standing.FAILED else badge("incomplete", "warn")


def scores_of(*runs: TaskRun | None) -> str:
    return " against ".join(percent(run.score) for run in runs if run and (run.grades or run.error))


def _heading(name: str, run: TaskRun, has_skill: bool) -> Html:
    decided = [one.passed for one in run.grades if one.passed is not None and one.is_scored]
    facts = []
    if decided:
        facts.append(f"{sum(decided)} of {count(len(decided), 'check')}")
    if run.duration_ms is not None:
        facts.append(seconds(run.duration_ms))
    if run.tokens is not None:
        facts.append(f"{run.tokens:,.0f} tokens")
    if run.cost_usd is not None:
        facts.append(f"${run.cost_usd:,.{4 if 0 < run.cost_usd < 0.1 else 2}f}")
    if run.model:
        facts.append(without_folders(run.model))
    load = None
    if has_skill and run.loaded is not None:
        load = badge("loaded", "accent") if run.loaded else badge("not loaded", "warn")
    elif has_skill and run.steps:
        load = badge("load not seen")
    return tag("div", tag("div.heading", tag("h4", name), load), tag("small", " · ".join(facts)))


def _grades(grades: Sequence[Grade], outcome: str = "") -> Html:
    lines = []
    for grade in grades:
        marks = []
        if grade.required:
            marks.append("required")
        if not grade.is_scored:
            marks.append("not scored")
        elif grade.weight is not None:
            marks.append(f"weight {grade.weight:g}")
        about = [grade.text, [[" ", badge(mark)] for mark in marks], tag("small", grade.evidence)]
        lines.append(tag("li", badge(outcome or OUTCOMES[grade.passed]), tag("div", about)))
    return tag("ul.grades", lines)


def _steps(run: TaskRun, is_brief: bool, is_listed: bool) -> Content:
    if run.steps is None:
        return None
    title: list[Content] = [count(len(run.steps), "step") if run.steps else "No steps"]
    if failed := sum(step.error is not None for step in run.steps):
        title += [" ", badge(f"{failed:,} failed", "bad")]
    if run.steps_self_reported:
        title += [" ", badge("self-reported", "warn")]
    if not run.steps or not is_listed:
        return tag("p.steps", title)
    lines = (tag("li", _step(step, is_brief)) for step in run.steps[:MAX_STEPS])
    return tag("div.steps", fold(title, tag("ol", lines), rest(run.steps, MAX_STEPS)))


def _step(step: Step, is_brief: bool) -> Content:
    subject = step.subject
    cut = "…" if len(subject) > MAX_GIST else ""
    kind = step.tool if step.kind == "other" else step.kind
    gist = [tag("b", kind), " ", one_line(excerpt(subject, MAX_GIST)) + cut]
    if step.error is not None:
        gist += [" ", badge("failed", "bad")]
    if step.unsure:
        gist += [" ", badge("not understood", "warn")]
    if is_brief:
        return gist
    texts = {f"Input to {step.tool}": _input(step), "Output": step.output, "Error": step.error}
    parts = [
        [tag("small", title), long_text(text, MAX_STEP_TEXT)]
        for title, text in texts.items()
        if text
    ]
    return fold(gist, parts)


def _input(step: Step) -> str:
    """Each argument on lines of its own, so that a script or a file's content reads as written."""
    if not isinstance(step.input, dict):
        return as_string(step.input)
    return "\n".join(f"{name}: {as_string(value)}" for name, value in step.input.items())


def case_cards(grade: TaskGrade, names: Sequence[str]) -> Cards:
    """`names` are the headings of the candidate and the baseline."""
    has_skill = grade.baseline.name != NO_SKILL
    sides = Sides(candidate=names[0], baseline=names[1], baseline_has_skill=has_skill)
    cases = [(case, _pairs(case)) for case in grade.cases]
    cases.sort(key=lambda one: min((pair.standing for pair in one[1]), default=Standing.UNMEASURED))

    def draw(shown: Sequence[tuple[CaseResult, list[Pair]]]) -> Content:
        runs = Runs(pair for _, pairs in shown for pair in pairs)
        cards = [
            _card(case, names, runs.draw(pairs, sides), grade.skill_name) for case, pairs in shown
        ]
        return [cards, _feedback_export() if any(case.candidate for case, _ in shown) else None]

    return Cards(cases, draw)


def _pairs(case: CaseResult) -> list[Pair]:
    scored = as_scored(case)
    scores = [scores_of(*runs) for runs in zip_longest(scored.candidate, scored.baseline)]
    rows = zip_longest(case.candidate, case.baseline, case.preferences, scores)
    return [Pair(new, old, blind, score or "") for new, old, blind, score in rows]


def _card(case: CaseResult, names: Sequence[str], runs: Content, skill_name: str) -> Html:
    scored = as_scored(case)
    rates = zip(names, map(case_rate, (scored.candidate, scored.baseline)), strict=True)
    badges = [badge(f"{name}: {percent(rate)}") for name, rate in rates if rate is not None]
    parts: list[Content] = []
    if case.history:
        said = ([tag("small", one.role), long_text(one.content)] for one in case.history)
        parts.append(tag("div.history", fold(count(len(case.history), "earlier message"), said)))
    if case.prompt:
        parts.append(tag("blockquote.prose", case.prompt))
    if case.name_skill is False:
        parts.append(tag("small", "The agent was not told to use the skill."))
    parts += [
        tag("p.note", badge("note", "warn"), " ", with_code(note)) for note in case.notes or ()
    ]
    if case.not_run:
        parts.append(tag("p.note", badge("not run", "warn"), " ", with_code(case.not_run)))
    if case.checks_not_run:
        parts.append(_grades(case.checks_not_run, outcome="not run"))
    return tag(
        "article.card",
        tag("div.heading", tag("h3", f"Case {case.id}"), tag("div", badges)),
        parts,
        runs,
        _feedback_box(case, skill_name) if case.candidate else None,
    )


def _feedback_box(case: CaseResult, skill_name: str) -> Html:
    # The key covers the outputs, so that feedback on one version does not reappear on the next.
    outputs = [(run.output, [file.digest for file in run.files]) for run in case.candidate]
    about = {"skill_name": skill_name, "case": case.id}
    if without_secrets(folder_hider()(case.prompt)) == case.prompt:
        about["prompt"] = case.prompt
    box = tag(
        "textarea",
        rows=2,
        placeholder="What should be different?",
        data_key=digest(skill_name, case.id, case.prompt, outputs),
        data_about=json.dumps(about, ensure_ascii=False),
    )
    return tag("label.scripted", "Your feedback", box, hidden=True)


def _feedback_export() -> Html:
    command = tag("code", "improve --feedback feedback.json")
    warning = "This browser is not keeping your feedback. Download it before you leave."
    about = tag(
        "div",
        tag("b", id="reviewed"),
        tag("small", "Download it, then run ", command, " on the skill."),
        tag("small.warn", warning, id="unsaved", role="alert", hidden=True),
    )
    button = tag("button.primary", "Download feedback.json", id="export")
    return tag("div.card.heading.export.scripted", about, button, hidden=True)
