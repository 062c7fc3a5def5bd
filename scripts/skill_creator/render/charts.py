"""Charts, as rows of inline SVG.

Positions are percentages, so a drawing stretches to any screen while its text keeps its size.
Every value is also written out beside it.
"""

from ..common.provenance import without_folders
from ..common.text import percent, points, signed
from .markup import Html, tag
from .report import Bars, Chart, Dot, Tone, tone_of

TICKS = 5


def badge(text: str, tone: Tone | None = None) -> Html:
    return tag(f"span.badge.{tone or tone_of(text)}", text)


def _low(chart: Chart) -> float:
    return -1 if chart.is_signed else 0


def _x(chart: Chart, value: float) -> str:
    return f"{(value - _low(chart)) / (1 - _low(chart)):.1%}"


def _ticks(chart: Chart) -> list[float]:
    return [_low(chart) + (1 - _low(chart)) * step / (TICKS - 1) for step in range(TICKS)]


def _number(chart: Chart, value: float) -> str:
    return signed(value) if chart.is_signed else percent(value)


def draw_chart(chart: Chart) -> Html:
    labels = (tag("text", _number(chart, tick), x=_x(chart, tick), y=16) for tick in _ticks(chart))
    axis = tag("div.dot.axis", tag("svg", labels, aria_hidden="true"))
    rows = (_row(chart, dot) for dot in chart.items)
    return tag("figure.card", rows, axis, tag("figcaption", chart.caption))


def _row(chart: Chart, dot: Dot) -> Html:
    def upright(kind: str, value: float) -> Html:
        return tag(f"line.{kind}", x1=_x(chart, value), x2=_x(chart, value), y1=0, y2="100%")

    shapes = [upright("grid", tick) for tick in _ticks(chart)]
    mark = 0.0 if chart.is_signed else chart.mark
    if mark is not None:
        shapes.append(upright("mark", mark))
    show = points if chart.is_signed else percent
    figures = [tag("span.muted" if dot.value is None else "b", show(dot.value))]
    if dot.is_partial:
        figures.append(tag("small", "partial"))
    if dot.interval:
        low, high = dot.interval
        shapes.append(tag("line.range", x1=_x(chart, low), x2=_x(chart, high), y1="50%", y2="50%"))
        figures.append(tag("small", f"{_number(chart, low)} to {_number(chart, high)}"))
    if dot.value is not None:
        circle = "circle.partial" if dot.is_partial else "circle"
        shapes.append(tag(circle, cx=_x(chart, dot.value), cy="50%", r=7))
    outcome = [" ", badge(dot.badge)] if dot.badge else None
    label = tag("div", dot.label, outcome, tag("small", without_folders(dot.note)))
    drawing = tag("svg", shapes, aria_hidden="true")
    return tag(f"div.dot.{dot.tone}", label, drawing, tag("div", figures))


def draw_bars(bars: Bars) -> Html:
    most = max(dot.value or 0 for dot in bars.items) or 1
    rows = []
    for dot in bars.items:
        size = dot.value or 0
        bar = tag("rect", y="30%", height="40%", rx=3, width=f"{size / most:.1%}")
        drawing = tag("svg", bar, aria_hidden="true")
        figure = tag("div", tag("b", f"{size:,.0f}"))
        rows.append(tag(f"div.dot.{dot.tone}", tag("div", dot.label), drawing, figure))
    return tag("figure.card", rows, tag("figcaption", bars.caption))
