"""A report as short text, for a terminal or a conversation."""

from collections.abc import Sequence

from ..common.text import clip, listed, percent, points
from .report import Bars, Block, Chart, Diff, Items, Report, Table, span, span_of_points

MAX_ROWS = 15
MAX_DIFF_LINES = 80
CELL_WIDTH = 90
LAST_CELL_WIDTH = 220  # nothing has to line up after it


def as_text(report: Report) -> str:
    parts = ["\n".join(report.verdict)]
    for section in report.sections:
        body = "".join(map(_block, section.filled))
        if body and not section.is_page_only:
            parts.append(f"{section.title}:{body}")
    if report.answerers:
        parts.append("\n".join(report.answerers))
    return "\n\n".join(parts)


def columns(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _block(block: Block) -> str:
    match block:
        case Table():
            return _table(block)
        case Chart():
            return _chart(block)
        case Bars():
            rows = [(dot.label, f"{dot.value:,.0f}") for dot in block.items]
            return listed(columns(rows), MAX_ROWS)
        case Items():
            lines = [clip(item, LAST_CELL_WIDTH) for item in block.items[:MAX_ROWS]]
            return listed(lines, MAX_ROWS, total=len(block.items))
        case Diff():
            return listed(block.items, MAX_DIFF_LINES)
    return ""  # cards


def _table(table: Table) -> str:
    rows = [[*table.heads[: table.terminal_columns], ""]]
    for item in table.items[:MAX_ROWS]:
        cells = table.row(item)[: table.terminal_columns]
        *first, last = (cell.text for cell in cells)
        errors = " ".join(cell.error for cell in cells)
        wide = [clip(text, LAST_CELL_WIDTH) for text in (last, errors)]
        rows.append([*(clip(text, CELL_WIDTH) for text in first), *wide])
    return listed(columns(rows), len(rows), total=len(table.items) + 1)


def _chart(chart: Chart) -> str:
    show = points if chart.is_signed else percent
    show_interval = span_of_points if chart.is_signed else span
    rows = [
        (
            f"{dot.label} {dot.badge}".strip(),
            show(dot.value) + (" (partial)" if dot.is_partial else ""),
            show_interval(dot.interval) if dot.interval else "",
            clip(dot.note, LAST_CELL_WIDTH),
        )
        for dot in chart.items
    ]
    return listed(columns(rows), 2 * MAX_ROWS)
