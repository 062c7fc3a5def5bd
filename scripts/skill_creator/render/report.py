"""What a result consists of: a verdict, who answered, and sections of tables and charts.

Each subject describes its results once, in these terms. `terminal` and `page` then show them.
"""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

from ..common.stats import Interval
from ..common.text import percent, signed
from .markup import Content

Tone = Literal["plain", "accent", "good", "warn", "bad"]

TONES: dict[Tone, tuple[str, ...]] = {
    "good": ("won", "better", "adopted", "kept", "pass"),
    "bad": ("lost", "worse", "fail", "error", "refused"),
    "warn": ("unmeasured", "undecided", "too-few", "warning", "dropped"),
}


def tone_of(word: str) -> Tone:
    return next((tone for tone, words in TONES.items() if word in words), "plain")


def span(interval: Interval | None) -> str:
    if not interval:
        return "no interval"
    return f"95% interval {percent(interval[0])} to {percent(interval[1])}"


def span_of_points(interval: Interval | None) -> str:
    if not interval:
        return "too few cases for an interval"
    return f"95% interval {signed(interval[0])} to {signed(interval[1])}"


@dataclass(frozen=True)
class Cell:
    text: str
    _: KW_ONLY
    # A sentence is ours, with `code` in backticks. Prose is somebody else's, and shown as it is.
    style: Literal["text", "name", "sentence", "prose", "number"] = "text"
    value: float | None = None  # what a number sorts by
    badge: Tone | None = None
    error: str = ""
    detail: Content = None  # shown only on a page


def number(value: float | None, text: str = "", badge: Tone | None = None) -> Cell:
    if value is None:
        return Cell("not measured", style="number")
    return Cell(text or f"{value:,.0f}", style="number", value=value, badge=badge)


def rate(value: float | None) -> Cell:
    return number(value, percent(value))


@dataclass(frozen=True)
class Table:
    """A row is made only if it is shown, since a table may have very many."""

    heads: Sequence[str]
    items: Sequence[Any]
    cells: Callable[[Any], Sequence[Cell | str]]
    _: KW_ONLY
    is_sortable: bool = False
    labels: Callable[[Any], Sequence[str]] | None = None  # a row's groups, for a page's filter
    shortcuts: Sequence[str] = ()  # the labels that get a button
    terminal_columns: int | None = None  # how many of the first columns a terminal has room for

    def row(self, item: Any) -> list[Cell]:
        return [Cell(cell) if isinstance(cell, str) else cell for cell in self.cells(item)]


@dataclass(frozen=True)
class Items:
    items: Sequence[str]


@dataclass(frozen=True)
class Dot:
    label: str
    value: float | None
    _: KW_ONLY
    interval: Interval | None = None
    note: str = ""
    tone: Tone = "accent"
    badge: str = ""
    is_partial: bool = False  # over fewer cases than the others, so not to be compared with them


@dataclass(frozen=True)
class Chart:
    """Rates from 0 to 1 or, when `is_signed`, differences from -1 to 1."""

    caption: str
    items: Sequence[Dot]
    _: KW_ONLY
    is_signed: bool = False
    mark: float | None = None  # where a dashed line stands


@dataclass(frozen=True)
class Bars:
    """Sizes of any magnitude."""

    caption: str
    items: Sequence[Dot]


@dataclass(frozen=True)
class Diff:
    items: Sequence[str]  # the lines of a unified diff


@dataclass(frozen=True)
class Cards:
    """Detail that only a page has room for, such as whole outputs side by side."""

    items: Sequence[Any]
    draw: Callable[[Sequence[Any]], Content]  # given all those that are shown, to share out room


Block = Table | Items | Chart | Bars | Diff | Cards


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]
    _: KW_ONLY
    note: str = ""
    is_counted: bool = True  # whether its title shows how many items its first block has
    is_page_only: bool = False

    @property
    def filled(self) -> list[Block]:
        """The blocks that have something to show. A section with none is left out."""
        return [block for block in self.blocks if block.items]


@dataclass(frozen=True, kw_only=True)
class Report:
    kind: str
    subject: str
    tone: Tone
    verdict: Sequence[str]  # the headline first
    sections: Sequence[Section]
    next_step: str = ""  # for a page: a terminal is told by the command, which knows its flags
    answerers: Sequence[str] = ()
    folders: Sequence[str] = ()  # paths on a page start from these
