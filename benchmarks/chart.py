"""Draws the README's chart."""

from collections.abc import Mapping

from matplotlib import rc_context
from matplotlib.figure import Figure

from benchmarks.rig import HERE

_PATH = HERE.parent / "docs" / "images" / "throughput.svg"


def draw(rates: Mapping[str, float]) -> None:
    labels = sorted(rates, key=rates.__getitem__)
    colours = ["#2563eb" if label.startswith("toolcar") else "#9ca3af" for label in labels]
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "toolcar"}):
        figure = Figure(figsize=(8, 0.8 + 0.32 * len(labels)), layout="constrained")
        axes = figure.subplots()
        bars = axes.barh(labels, [rates[label] for label in labels], color=colours)
        axes.bar_label(bars, fmt="{:,.0f}", padding=4)
        axes.set_title("Calls a second: a blocking tool, 32 callers, one core", loc="left")
        axes.set_frame_on(False)
        axes.tick_params(length=0, labelbottom=False)
        axes.margins(x=0.12)
        figure.savefig(_PATH, metadata={"Date": None, "Creator": None})
