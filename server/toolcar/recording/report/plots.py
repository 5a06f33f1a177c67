"""A tool's latencies as an SVG histogram, on a logarithmic axis that reaches its timeout."""

import math
from collections import Counter
from xml.etree.ElementTree import Element, SubElement

from toolcar.recording.report.latency import Estimate
from toolcar.recording.report.summary import ToolSummary
from toolcar.recording.report.tables import duration

_WIDTH, _TOP, _FLOOR, _MARGIN, _BAR = 480, 22, 112, 20, 8


def histogram(tool: ToolSummary) -> Element:
    advised = tool.advice.settings.get("timeout") if tool.advice else None
    marks = {name: s * 1000 for name, s in [("timeout", tool.timeout), ("advised", advised)] if s}
    span = [ms for ms, _, _ in tool.histogram] + list(marks.values())
    low, high = math.floor(math.log10(min(span))), math.log10(max(span)) + 0.15

    def x(ms: float) -> float:
        return _MARGIN + (_WIDTH - 2 * _MARGIN) * (math.log10(ms) - low) / (high - low)

    svg = Element("svg", {"viewBox": f"0 0 {_WIDTH} 132", "role": "img", "aria-label": "Latencies"})

    def draw(tag: str, kind: str, text: str = "", **at: float) -> Element:
        shape = SubElement(svg, tag, {"class": kind} | {k: f"{v:.1f}" for k, v in at.items()})
        shape.text = text
        return shape

    for power in range(low, math.floor(high) + 1):
        draw("line", "grid", x1=x(10**power), x2=x(10**power), y1=_TOP, y2=_FLOOR + 4)
        draw("text", "tick", duration(Estimate(10**power)), x=x(10**power), y=_FLOOR + 17)
    bars: Counter[int] = Counter()
    cut_bars: Counter[int] = Counter()
    for ms, finished, cut_short in tool.histogram:
        bars[int(x(ms) // _BAR)] += finished + cut_short
        cut_bars[int(x(ms) // _BAR)] += cut_short
    for kind, counts in ("finished", bars), ("cut", +cut_bars):
        for bar, count in counts.items():
            # By the square root, or the tail that decides a timeout could not be seen.
            height = max(2, (_FLOOR - _TOP) * math.sqrt(count / max(bars.values())))
            box = draw("rect", kind, x=bar * _BAR, y=_FLOOR - height, width=_BAR - 1, height=height)
            SubElement(box, "title").text = f"{count:,} calls"
    for row, (name, ms) in enumerate(marks.items()):
        draw("line", name, x1=x(ms), x2=x(ms), y1=2 + 12 * row, y2=_FLOOR)
        draw("text", name, f"{name} {duration(Estimate(ms))}", x=x(ms) - 4, y=10 + 12 * row)
    return svg
