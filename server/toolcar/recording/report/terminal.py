"""The report for a terminal."""

import re

import rich.box
import rich.table
from rich.console import Console
from rich.text import Text

from toolcar.recording.report import tables
from toolcar.recording.report.building import Report

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_PIPE_WIDTH = 160


def show(report: Report) -> None:
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = _PIPE_WIDTH

    def say(text: str, style: str = "") -> None:
        console.print(_text(text, style), soft_wrap=True)

    say(", ".join(f"{n} {name}" for name, n in tables.figures(report.summary).items()), "bold")
    for note in tables.notes(report):
        say(note, "yellow")
    shown = [*tables.of_failures(report.summary), *tables.of_tools(report.summary)]
    for table in shown + (tables.of_comparison(report.comparison) if report.comparison else []):
        if table.rows:
            say(f"\n{table.title}", "bold")
            console.print(_table(table))
    if report.comparison:
        style = "bold green" if report.comparison.passed else "bold red"
        say("\n" + "\n".join(tables.conclusions(report.comparison)), style)
    elif report.summary.advice_toml:
        say("\nTimeout advice, for toolcar.toml", "bold")
        say(report.summary.advice_toml)


def _table(table: tables.Table) -> rich.table.Table:
    drawn = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False)
    for column, cell in zip(table.columns, table.rows[0], strict=True):
        drawn.add_column(column, justify="right" if type(cell) is int else "left", overflow="fold")
    for row in table.rows:
        drawn.add_row(*(_text(cell if isinstance(cell, str) else f"{cell:,}") for cell in row))
    return drawn


def _text(text: str, style: str = "") -> Text:
    """Neither markup nor an escape sequence in a name or a description has any effect."""
    return Text(_CONTROL.sub("\N{REPLACEMENT CHARACTER}", text), style)
