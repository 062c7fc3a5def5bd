"""Who gave the answers behind a result, and how."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from .data import left_out_if_none, record_of
from .rows import Row
from .schemas import Schema

Method = Literal["observed", "opinion", "self-assessed"]

METHODS: dict[Method, str] = {
    "observed": "observed in a runtime",
    "opinion": "an opinion from a fresh context",
    "self-assessed": "self-assessed, so not independent",
}
HOW_TO_REDO = (
    "answer the rows that could not be run, in the workspace's worksheet.html or their reply "
    "files, and run the same command again."
)
_SCHEMA = Schema("common.json#/$defs/answered_by")


@dataclass(frozen=True, kw_only=True)
class AnsweredBy:
    kind: str
    answerer: str
    method: Method
    answers: int
    new: int | None = left_out_if_none()  # the first release did not count these two
    reused: int | None = left_out_if_none()
    packed: int | None = left_out_if_none()  # how many shared their context with other rows


def read_answered_by(head: Row) -> list[AnsweredBy]:
    entries = head.items("answered_by")
    if entries:
        _SCHEMA.check(entries, head.place.within("answered_by"))
    return [record_of(AnsweredBy, entry) for entry in entries]


def is_independent(answered_by: Sequence[AnsweredBy]) -> bool:
    return all(entry.method != "self-assessed" for entry in answered_by)


def has_packed(answered_by: Sequence[AnsweredBy]) -> bool:
    return any(entry.packed for entry in answered_by)


def about_answerers(answered_by: Sequence[AnsweredBy]) -> list[str]:
    groups: dict[tuple[str, Method], list[AnsweredBy]] = {}
    for entry in answered_by:
        groups.setdefault((entry.answerer, entry.method), []).append(entry)
    lines = []
    for (answerer, method), entries in groups.items():
        by_kind: dict[str, int] = {}
        for entry in entries:
            by_kind[entry.kind] = by_kind.get(entry.kind, 0) + entry.answers
        counts = ", ".join(f"{answers:,} {kind}" for kind, answers in by_kind.items())
        if all(entry.new is not None for entry in entries):
            new = sum(entry.new or 0 for entry in entries)
            reused = sum(entry.reused or 0 for entry in entries)
            counts += f"; {new:,} new, {reused:,} reused"
        line = f"Answered by {without_folders(answerer)} ({counts}): {METHODS[method]}."
        if packed := sum(entry.packed or 0 for entry in entries):
            line += f" {packed:,} were packed, several to one context."
        lines.append(line)
    return lines


def without_folders(text: str) -> str:
    """Each absolute path cut down to its last name. Reports get shared, and folders are private."""
    return re.sub(r"(?<![^\s'\"=(])(?:/|[A-Za-z]:\\)\S*[/\\]", "", text)
