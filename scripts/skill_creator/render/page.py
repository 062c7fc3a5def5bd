"""A report as one HTML file that can be shared. Its script only adds comforts."""

import os
import re
import tempfile
from collections.abc import Callable, Sequence
from functools import cache
from html import escape
from typing import TypeVar

from ..common.provenance import without_folders
from ..skills.secrets import LONGEST, without_secrets
from .charts import badge, draw_bars, draw_chart
from .markup import Content, Html, document, markup, tag
from .report import Bars, Block, Cards, Cell, Chart, Diff, Items, Report, Section, Table

T = TypeVar("T")
MAX_ROWS = 500
MAX_SORTABLE_ROWS = 5000
MAX_NESTED = 20  # within one entry
MAX_TEXT = 40_000


def as_page(report: Report) -> str:
    sections = [section for section in report.sections if section.filled]
    links = [tag("a", section.title, href=f"#{_anchor(section)}") for section in sections]
    headline, *details = report.verdict
    header = tag(
        f"header.{report.tone}",
        tag("p.eyebrow", report.kind, " ", tag("b", report.subject)),
        tag("h1", headline),
        (tag("p", with_code(line)) for line in details),
        tag("p.next", with_code(report.next_step)) if report.next_step else None,
        (tag("p.muted", line) for line in report.answerers),
        tag("nav", links, aria_label="Sections") if len(links) > 1 else None,
    )
    title = ": ".join(filter(None, (report.subject, report.kind)))
    body = markup([header, map(_section, sections)])
    has_frames = '<div class="frame ' in body
    return document(title, "report", _shareable(body, report.folders), has_frames=has_frames)


def folder_hider(folders: Sequence[str] = ()) -> Callable[[str], str]:
    """What takes these folders, and this machine's own, off the paths in a text or in markup."""

    def inside(*roots: str) -> list[str]:
        paths = [os.path.join(root, "") for root in roots if os.path.dirname(root) != root]
        return [written for path in paths for written in (path, escape(path, quote=False))]

    def pattern(paths: list[str], then: str = "") -> str:
        return "|".join(re.escape(path) + then for path in paths) or "(?!)"

    roots = inside(*folders, os.getcwd())
    temporary = inside(tempfile.gettempdir())
    homes = inside(os.path.expanduser("~"))
    staged = pattern(temporary, r"(?:tmp\w{8}[/\\])+(?:r\w{20}-\w{4}[/\\])?")
    start = r"(?:(?<![\w./~-])|(?<=file://)|(?<=\\n))"
    local = re.compile(f"{start}(?:{pattern(roots)}|{staged})")
    home = re.compile(f"{start}(?:{pattern(homes)})")
    # As `pwd` prints them, with nothing after.
    bare = {path[:-1]: "." for path in roots} | {path[:-1]: "~" for path in homes}
    alone = re.compile(rf"{start}(?:{pattern(list(bare))})(?![\w/-]|\.\w)")
    any_of_them = re.compile(pattern([*bare, *temporary]))  # far quicker to look for

    def hide(text: str) -> str:
        if not any_of_them.search(text):
            return text
        return alone.sub(lambda found: bare[found[0]], home.sub("~/", local.sub("", text)))

    return hide


def _shareable(body: str, folders: Sequence[str]) -> Html:
    """The text between the tags, with no secret and none of this machine's folders."""
    hide_folders = folder_hider(folders)

    @cache
    def cleaned(text: str) -> str:
        return without_secrets(hide_folders(text))

    return Html(re.sub(r">([^<]+)", lambda found: ">" + cleaned(found[1]), body))


def _anchor(section: Section) -> str:
    return re.sub(r"\W+", "-", section.title.lower()).strip("-")


def _section(section: Section) -> Html:
    size = badge(f"{len(section.filled[0].items):,}") if section.is_counted else None
    note = tag("p.muted", section.note) if section.note else None
    blocks = map(_block, section.filled)
    return tag("section", tag("h2", section.title, " ", size), note, blocks, id=_anchor(section))


def _block(block: Block) -> Content:
    match block:
        case Table():
            return _table(block)
        case Chart():
            return draw_chart(block)
        case Bars():
            return draw_bars(block)
        case Items():
            return tag("div.card", bullets(block.items, limit=MAX_ROWS))
        case Diff():
            return tag("div.card", tag("div.text.diff", map(_diff_line, block.items), tabindex=0))
        case Cards():
            return [block.draw(block.items[:MAX_ROWS]), rest(block.items, MAX_ROWS)]


def _diff_line(line: str) -> Html:
    is_header = line.startswith(("--- a/", "+++ b/"))
    tone = "plain" if is_header else {"+": "good", "-": "bad"}.get(line[:1], "plain")
    return tag(f"div.{tone}", line or " ")


def _table(table: Table) -> Content:
    limit = MAX_SORTABLE_ROWS if table.is_sortable else MAX_ROWS
    rows = [table.row(item) for item in table.items[:limit]]
    heads = [
        tag(f"th{_alignment(cell)}", head, scope="col")
        for head, cell in zip(table.heads, rows[0], strict=True)
    ]
    body = []
    for item, row in zip(table.items, rows, strict=False):
        labels = ",".join(table.labels(item)) if table.labels else None
        body.append(tag("tr", map(_cell, table.heads, row), data_labels=labels))
    whole = tag("table", tag("thead", tag("tr", heads)), tag("tbody", body))
    shown = [tag("div.card.table", whole), rest(table.items, limit)]
    return tag("div.sortable", _filter_box(table.shortcuts), shown) if table.is_sortable else shown


def _alignment(cell: Cell) -> str:
    return ".number" if cell.style == "number" else ""


def _cell(head: str, cell: Cell) -> Html:
    text: Content = badge(cell.text, cell.badge) if cell.badge else cell.text
    if cell.style == "number":
        text = tag("data.muted" if cell.value is None else "data", text, value=cell.value)
    elif cell.style == "sentence":
        text = with_code(cell.text)
    elif cell.style != "text":
        text = tag("b" if cell.style == "name" else "div.prose", text)
    error = tag("small.warn", without_folders(cell.error)) if cell.error else None
    return tag(f"td{_alignment(cell)}", text, cell.detail, error, data_label=head)


def _filter_box(shortcuts: Sequence[str]) -> Html:
    hint = "Filter by name, path or finding ( / )"
    box = tag("input", id="filter", type="search", aria_label="Filter", placeholder=hint)
    matches = tag("output.muted", id="matches")
    buttons = tag("div.shortcuts", (tag("button", label) for label in shortcuts))
    return tag("div.filter.scripted", box, matches, buttons, hidden=True)


# The parts from which a subject builds its cards and details.


def rest(items: Sequence[object], limit: int) -> Content:
    if len(items) <= limit:
        return None
    shown = f"Showing the first {limit:,} of {len(items):,}."
    return tag("p.muted.rest", f"{shown} The command's --json output has them all.")


def bullets(
    items: Sequence[T], show: Callable[[T], Content] = str, limit: int = MAX_NESTED
) -> Content:
    return [tag("ul", (tag("li", show(item)) for item in items[:limit])), rest(items, limit)]


def fold(summary: Content, *content: Content, is_open: bool = False) -> Html:
    return tag("details", tag("summary", summary), content, open=is_open)


def with_code(sentence: str) -> Content:
    """One of our own sentences, in which backticks mark code."""
    parts = re.split("`([^`]+)`", without_secrets(sentence))
    return [tag("code", part) if place % 2 else part for place, part in enumerate(parts)]


def excerpt(text: str, limit: int) -> str:
    """The start of a text. It is masked first, because a secret that is cut is not recognised."""
    return text if len(text) <= limit else without_secrets(text[: limit + LONGEST])[:limit]


def long_text(text: str, limit: int = MAX_TEXT) -> Content:
    shown = tag("div.text", excerpt(text, limit), tabindex=0)
    if len(text) <= limit:
        return shown
    return [shown, tag("small", f"Showing the first {limit:,} of {len(text):,} characters.")]
