"""A report as one HTML file that can be shared. Its script only adds comforts."""

import os
import re
import tempfile
from collections.abc import Callable, Sequence
from html import escape
from typing import TypeVar

from ..common.provenance import without_folders
from ..skills.secrets import without_secrets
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
        (tag("p", line) for line in details),
        (tag("p.muted", line) for line in report.answerers),
        tag("nav", links, aria_label="Sections") if len(links) > 1 else None,
    )
    title = ": ".join(filter(None, (report.subject, report.kind)))
    body = markup([header, map(_section, sections)])
    return document(title, "report", _shareable(body, report.folders))


def _shareable(body: str, folders: Sequence[str]) -> Html:
    """The text between the tags, with no secret and none of this machine's folders."""

    def inside(folder: str) -> str:
        return re.escape(escape(os.path.join(folder, ""), quote=False))

    roots = [inside(root) for root in (*folders, os.getcwd()) if os.path.dirname(root) != root]
    staged = inside(tempfile.gettempdir()) + r"(?:tmp\w{8}[/\\])+(?:r\w{20}-\w{4}[/\\])?"
    start = r"(?<![\w./~-])"
    local = re.compile(start + f"(?:{'|'.join([*roots, staged])})")
    home = re.compile(start + inside(os.path.expanduser("~")))

    def cleaned(text: re.Match[str]) -> str:
        return without_secrets(home.sub("~/", local.sub("", text[0])))

    return Html(re.sub(r"(?<=>)[^<]+", cleaned, body))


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
            cards = map(block.draw, block.items[:MAX_ROWS])
            return [cards, rest(block.items, MAX_ROWS), block.footer]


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
    body = [tag("tr", map(_cell, table.heads, row)) for row in rows]
    whole = tag("table", tag("thead", tag("tr", heads)), tag("tbody", body))
    shown = [tag("div.card.table", whole), rest(table.items, limit)]
    return tag("div.sortable", _filter_box(), shown) if table.is_sortable else shown


def _alignment(cell: Cell) -> str:
    return ".number" if cell.style == "number" else ""


def _cell(head: str, cell: Cell) -> Html:
    text: Content = badge(cell.text, cell.badge) if cell.badge else cell.text
    if cell.style == "number":
        text = tag("data.muted" if cell.value is None else "data", text, value=cell.value)
    elif cell.style != "text":
        text = tag("b" if cell.style == "name" else "div.prose", text)
    error = tag("small.warn", without_folders(cell.error)) if cell.error else None
    return tag(f"td{_alignment(cell)}", text, cell.detail, error, data_label=head)


def _filter_box() -> Html:
    hint = "Filter by name, path or finding ( / )"
    box = tag("input", id="filter", type="search", aria_label="Filter", placeholder=hint)
    return tag("div.filter.scripted", box, tag("output.muted", id="matches"), hidden=True)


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


def long_text(text: str) -> Content:
    shown = tag("div.text", text[:MAX_TEXT], tabindex=0)
    if len(text) <= MAX_TEXT:
        return shown
    return [shown, tag("p.muted", f"Showing the first {MAX_TEXT:,} of {len(text):,} characters.")]
