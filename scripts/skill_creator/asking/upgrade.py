"""Finding the answers that a workspace was given by an earlier release.

Format 1 kept answers under a bare name, listed only the open rows of the last sheet, and
worded some prompts differently, which gave their requests other ids.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from ..common.rows import Row
from .answerers import Answerer
from .kinds import KINDS
from .log import FORMAT_1_ADAPTER, Asked
from .plan import Request
from .staging import row_folder
from .state import State

_TERSER = {
    "none found of: .*": "none found",
    "no match for /.*": "no match",
    r"(wrote no .*?) \(it wrote .*": r"\1",
    "left (.*) as it was": r"wrote no \1",
}


def request_ids(state: State, request: Request) -> Iterator[str]:
    """Today's id, and then any that the same question had."""
    yield request.id
    if request.terser_prompt:
        yield request.id_with(request.terser_prompt)
    if state.has_format_1 and request.earlier_prompt:
        yield request.id_with(request.earlier_prompt)


def terser_evidence(evidence: str) -> str:
    """As 0.2.0 gave it to a proposer, before a failed rule said what it had expected."""
    for today, then in _TERSER.items():
        evidence = re.sub(f"(?s)^{today}$", then, evidence)
    return evidence


def earlier_answerers(state: State, answerer: Answerer, job_key: str) -> list[str]:
    """The other names under which this answerer's answers may be logged."""
    if not state.has_format_1:
        return []
    if answerer.adapter is None:
        return [answerer.earlier_name]
    # A label stood for one adapter, whose command was not kept. The first to use it takes it over.
    name = answerer.earlier_name
    if answerer.is_labelled and state.heirs.setdefault(name, answerer.key) == answerer.key:
        return [FORMAT_1_ADAPTER + name]
    if not answerer.is_labelled and job_key in state.unfinished_in_format_1:
        return [FORMAT_1_ADAPTER + name]  # as today, they serve to resume the run
    return []


def rows_of_earlier_sheet(state: State, rows: Iterable[Row]) -> list[Asked]:
    """A format 1 worksheet.json says itself what each of its rows asked."""
    asked = []
    for row in rows:
        kind = row.text("kind")
        if row.has("workspace") or kind not in KINDS or not row.has("answerer", "prompt_file"):
            continue
        name = row.text("id")
        answerer = row.text("answerer")
        asked.append(
            Asked(
                id=name,
                request=name,
                kind=kind,
                answerer=answerer,
                method=KINDS[kind].method(row.get("method")),
                form={key: row.cells[key] for key in KINDS[kind].form if key in row.cells},
                folder=_folder(state, answerer, name),
                is_format_1=True,
            )
        )
    return asked


def row_of_earlier_request(state: State, today: Asked, earlier_id: str) -> Asked:
    """The row that an older sheet would have had for this request."""
    folder = _folder(state, today.answerer, earlier_id)
    return replace(today, id=earlier_id, request=earlier_id, folder=folder, is_format_1=True)


def _folder(state: State, answerer: str, name: str) -> str | None:
    return str(row_folder(state.staging, answerer, name)) if state.staging else None


def as_asked_today(row: Row, asked: Asked) -> Row:
    """A format 1 prompt asked for the new text with nothing around it, so that is its reply."""
    if asked.is_format_1 and asked.kind == "propose" and row.get("text") is None:
        return Row(row.place, {**row.cells, "text": row.get("reply"), "reply": None})
    return row
