"""The report as one page with no script. It is built as a tree, so text can only be text."""

from importlib import resources
from xml.etree.ElementTree import Element, SubElement, tostring

from toolcar.recording.report import plots, tables
from toolcar.recording.report.building import Report
from toolcar.recording.report.summary import Summary

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"


def render(report: Report) -> str:
    page = Element("html", lang="en")
    head, body = SubElement(page, "head"), SubElement(page, "body")
    SubElement(head, "meta", charset="utf-8")
    SubElement(head, "meta", {"http-equiv": "Content-Security-Policy", "content": _POLICY})
    SubElement(head, "meta", name="viewport", content="width=device-width, initial-scale=1")
    SubElement(head, "link", rel="icon", href="data:,")
    _add(head, "title", "toolcar report")
    _add(head, "style", resources.files(__package__).joinpath("page.css").read_text())
    _add(body, "h1", "toolcar report")
    _add(body, "p", (" → " if report.comparison else ", ").join(report.files), "quiet")
    if report.comparison:
        for line in tables.conclusions(report.comparison):
            _add(body, "p", line, "banner good" if report.comparison.passed else "banner bad")
    cards = _add(body, "div", kind="figures")
    for name, figure in tables.figures(report.summary).items():
        _add(_add(cards, "div", name), "strong", figure)
    for note in tables.notes(report):
        _add(body, "p", note, "quiet")
    if report.comparison:
        _tables(body, tables.of_comparison(report.comparison))
    _plots(body, report.summary)
    _tables(body, [*tables.of_failures(report.summary), *tables.of_tools(report.summary)])
    if report.summary.advice_toml and not report.comparison:
        _add(body, "h2", "Timeout advice, for toolcar.toml")
        _add(body, "pre", report.summary.advice_toml)
    return "<!doctype html>\n" + tostring(page, encoding="unicode", method="html")


def _plots(body: Element, summary: Summary) -> None:
    if not (ran := {name: tool for name, tool in summary.tools.items() if tool.histogram}):
        return
    _add(body, "h2", "Latency against each timeout")
    grid = _add(body, "div", kind="plots")
    for name, tool in ran.items():
        figure = _add(grid, "figure")
        _add(figure, "h3", name)
        _add(figure, "p", tool.description, "quiet line").set("title", tool.description)
        figure.append(plots.histogram(tool))
        percentiles = [f"{p} {tables.duration(estimate)}" for p, estimate in tool.latency.items()]
        caption = _add(figure, "figcaption", " · ".join(percentiles), "quiet")
        if cut := sum(count for _, _, count in tool.histogram):
            _add(caption, "span", f"{cut:,} cut short", "cut")


def _tables(body: Element, shown: list[tables.Table]) -> None:
    for title, columns, rows, bars in filter(lambda table: table.rows, shown):
        _add(body, "h2", title)
        table = _add(_add(body, "div", kind="table"), "table")
        kinds = ["number" if isinstance(cell, int) else "" for cell in rows[0]]
        heading = _add(table, "tr")
        for column, kind in zip([*columns, *[""] * (bars is not None)], [*kinds, ""], strict=False):
            _add(heading, "th", column, kind)
        most = max(1, *(int(row[bars]) for row in rows)) if bars is not None else 1
        for row in rows:
            line = _add(table, "tr")
            for cell, kind in zip(row, kinds, strict=True):
                _add(line, "td", cell if isinstance(cell, str) else f"{cell:,}", kind)
            if bars is not None:
                bar = _add(_add(line, "td", kind="bar"), "div")
                bar.set("style", f"width:{max(0, int(row[bars])) / most:.1%}")


def _add(parent: Element, tag: str, text: str = "", kind: str = "") -> Element:
    element = SubElement(parent, tag, {"class": kind} if kind else {})
    element.text = text
    return element
