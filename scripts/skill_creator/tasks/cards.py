"""A case's runs on a page: the outputs side by side, their grades, and a box for feedback."""

import base64
import json
from collections.abc import Sequence
from contextlib import suppress
from itertools import zip_longest
from pathlib import Path

from ..common.provenance import without_folders
from ..common.snapshots import File, digest, stored_name
from ..common.text import count, percent
from ..render.charts import badge
from ..render.markup import Content, Html, tag
from ..render.page import MAX_NESTED, MAX_TEXT, fold, long_text, rest
from ..skills.ignoring import is_credential_file
from ..skills.secrets import without_secrets
from .grading import as_scored, case_rate
from .runs import CaseResult, Preference, TaskRun

MAX_IMAGE_BYTES = 2**19
IMAGES = {".png": "png", ".jpg": "jpeg", ".jpeg": "jpeg", ".gif": "gif", ".webp": "webp"}
OUTCOMES = {True: "pass", False: "fail", None: "undecided"}


def seconds(milliseconds: float | None) -> str:
    if milliseconds is None:
        return ""
    if milliseconds < 1000:
        return f"{milliseconds:.0f} ms"
    return f"{milliseconds / 1000:,.1f} s"


def case_card(case: CaseResult, names: Sequence[str], skill_name: str) -> Html:
    scored = as_scored(case)
    rates = zip(names, map(case_rate, (scored.candidate, scored.baseline)), strict=True)
    badges = [badge(f"{name}: {percent(rate)}") for name, rate in rates if rate is not None]
    pairs = [
        side_by_side(names, new, old, blind)
        for new, old, blind in zip_longest(case.candidate, case.baseline, case.preferences)
    ]
    if len(pairs) > 1:
        pairs = [
            fold(_title(scored, place, len(pairs)), pair, is_open=place == 0)
            for place, pair in enumerate(pairs)
        ]
    return tag(
        "article.card",
        tag("div.heading", tag("h3", f"Case {case.id}"), tag("div", badges)),
        case.prompt and tag("blockquote.prose", case.prompt),
        pairs,
        _feedback_box(case, skill_name),
    )


def _title(case: CaseResult, place: int, total: int) -> str:
    runs = [side[place] for side in (case.candidate, case.baseline) if place < len(side)]
    scores = " against ".join(percent(run.score) for run in runs if run.grades or run.error)
    return f"Run {place + 1} of {total}: {scores}".removesuffix(": ")


def _feedback_box(case: CaseResult, skill_name: str) -> Html:
    # The key covers the outputs, so that feedback on one version does not reappear on the next.
    outputs = [(run.output, [file.digest for file in run.files]) for run in case.candidate]
    about = {"skill_name": skill_name, "case": case.id}
    if without_secrets(case.prompt) == case.prompt:
        about["prompt"] = case.prompt
    box = tag(
        "textarea",
        rows=2,
        placeholder="What should be different?",
        data_key=digest(skill_name, case.id, case.prompt, outputs),
        data_about=json.dumps(about, ensure_ascii=False),
    )
    return tag("label.scripted", "Your feedback", box, hidden=True)


def feedback_export() -> Html:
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


def side_by_side(
    names: Sequence[str],
    left: TaskRun | None,
    right: TaskRun | None,
    blind: Preference | None = None,
) -> Html:
    note = None
    if blind:
        winners = {
            "candidate": badge(names[0], "good"),
            "baseline": badge(names[1], "bad"),
            "tie": badge("tie"),
            None: badge("unmeasured"),
        }
        title = tag("b", "Blind preference ")
        note = tag("p.blind", title, winners[blind.winner], " ", blind.evidence)
    runs = [_run(name, run) for name, run in zip(names, (left, right), strict=True) if run]
    return tag("div", note, tag("div.pair", runs))


def _run(name: str, run: TaskRun) -> Html:
    decided = [grade.passed for grade in run.grades if grade.passed is not None]
    facts = []
    if decided:
        facts.append(f"{sum(decided)} of {count(len(decided), 'check')}")
    if run.duration_ms is not None:
        facts.append(seconds(run.duration_ms))
    if run.tokens is not None:
        facts.append(f"{run.tokens:,.0f} tokens")
    grades = (
        tag("li", badge(OUTCOMES[one.passed]), tag("div", one.text, tag("small", one.evidence)))
        for one in run.grades
    )
    heading = tag("div.heading", tag("h4", name), tag("small", " · ".join(facts)))
    return tag("div.run", heading, tag("div", _output(run)), tag("ul.grades", grades))


def _output(run: TaskRun) -> list[Content]:
    parts: list[Content] = []
    if run.error:
        parts.append(tag("p", badge("unmeasured"), " ", without_folders(run.error)))
    if run.output:
        parts.append(long_text(run.output))
    is_alone = len(run.files) == 1 and not run.output
    parts += [_file(file, is_open=is_alone) for file in run.files[:MAX_NESTED]]
    if not parts:
        return [tag("p.muted", "No output on record.")]
    return [*parts, rest(run.files, MAX_NESTED)]


def _file(file: File, is_open: bool) -> Html:
    """Text stays text, SVG and HTML included. Only raster images are drawn."""
    name = tag("code", file.name)
    # Another tool's graded workspace keeps each output under its own name, in the run's folder.
    if file.path and file.path.as_posix().endswith(f"/outputs/{file.name}"):
        place = tag("small", f"In this run's folder: outputs/{file.name}")
    else:
        place = tag("small", f"In the workspace: {stored_name(file)}")
    if file.text is not None and not is_credential_file(file.name):
        is_cut = len(file.text) > MAX_TEXT
        return fold(name, long_text(file.text), place if is_cut else None, is_open=is_open)
    kind = IMAGES.get(Path(file.name).suffix.lower())
    with suppress(OSError):
        if kind and file.path and file.path.stat().st_size <= MAX_IMAGE_BYTES:
            source = f"data:image/{kind};base64,{base64.b64encode(file.path.read_bytes()).decode()}"
            return fold(name, tag("img", src=source, alt=f"The output {file.name}"), is_open=True)
    return tag("p", name, place)
