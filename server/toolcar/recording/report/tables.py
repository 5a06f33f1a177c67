"""The report in words and tables of plain text, which the terminal and the page both show."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from toolcar.recording.report.building import Report
from toolcar.recording.report.comparison import Change, Comparison, Verdict
from toolcar.recording.report.latency import Estimate
from toolcar.recording.report.summary import Summary

_LISTED_CALLS = 200


class Table(NamedTuple):
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str | int]]
    # The column whose numbers may be drawn as bars.
    bars: int | None = None


def figures(summary: Summary) -> dict[str, str]:
    total = max(summary.calls, 1)
    return {
        "calls": f"{summary.calls:,}",
        "failed": f"{summary.failed:,} ({summary.failed / total:.1%})",
        "repaired": f"{summary.repaired:,} ({summary.repaired / total:.1%})",
        "tokens saved": f"{summary.tokens_saved:,}",
    }


def notes(report: Report) -> Iterator[str]:
    if report.kind == "replay":
        yield "A replay runs stand-ins, which match no real rows. Take timeouts from live calls."
    elif len(report.files) > 1:
        yield "Live recordings are added up, not compared. To compare, replay one of them twice."
    if report.comparison:
        yield "Totals and plots are those of the later replay."
        if any(b.stand_in for c in report.comparison.changes for b in c.after.violations):
            yield "(stand-in): judged on a replaced value. Its length is real, and its content not."
        if report.comparison.cannot_judge:
            yield "To judge a rule on a value, mark its field `safe_to_record` and record again."
    for count, text in [
        (report.dropped, "Calls that the recording had to drop"),
        (report.damaged_lines, "Lines that are cut off or damaged, and were passed over"),
        (report.summary.not_run, "Calls that were only validated, or whose code was carried over"),
        (report.summary.verdict_lost, "Calls whose stand-in could not keep its verdict"),
    ]:
        if count:
            yield f"{text}: {count:,}."


def conclusions(comparison: Comparison) -> list[str]:
    lines = [f"Regression: {text}" for text in comparison.regressions]
    lines += [
        f"Cannot judge: {spot.tool}: {spot.field or '(all)'} is a stand-in in {spot.calls:,}"
        f" call(s), whose real values may now be refused. {' '.join(spot.changes)}"
        for spot in comparison.cannot_judge
    ]
    return lines or ["No regression."]


def of_failures(summary: Summary) -> list[Table]:
    failures = [
        (f.fault.removeprefix("FAULT_").lower(), f.code, f.tool or "(no tool)", f.reason, f.calls)
        for f in summary.failures
    ]
    fields = [
        (f.tool, _field(f.field, f.rule), f.rule, f.description or "(none)", f.calls)
        for f in summary.fields
    ]
    repairs = [(r.tool, r.kind, r.field, r.calls) for r in summary.repairs]
    return [
        Table("Failures", ["Fault", "Code", "Tool", "Reason", "Calls"], failures, 4),
        Table("Fields at fault", ["Tool", "Field", "Rule", "Description", "Calls"], fields, 4),
        Table("Repairs", ["Tool", "Repair", "Field", "Calls"], repairs, 3),
    ]


def of_tools(summary: Summary) -> list[Table]:
    latency: list[Sequence[str | int]] = [
        (
            *(name, tool.calls, tool.failed),
            *(duration(tool.latency.get(p)) for p in ("p50", "p95", "p99")),
            f"{tool.timeout:g} s" if tool.timeout else "",
        )
        for name, tool in summary.tools.items()
    ]
    tokens = [
        (name, tool.tokens_before, tool.tokens_after, tool.tokens_before - tool.tokens_after)
        for name, tool in summary.tools.items()
        if tool.tokens_before
    ]
    return [
        Table("Latency", ["Tool", "Calls", "Failed", "p50", "p95", "p99", "Timeout"], latency),
        Table("Result tokens", ["Tool", "Whole", "Sent to the model", "Saved"], tokens, 3),
    ]


def of_comparison(comparison: Comparison) -> list[Table]:
    changes = [
        (c.tool, _verdict(c.before), _verdict(c.after), _judgement(c), _positions(c), len(c.calls))
        for c in comparison.changes
    ]
    shifts: list[Sequence[str | int]] = [
        (
            *(shift.tool, shift.calls),
            *(f"{duration(old)} → {duration(new)}" for old, new in shift.latency.values()),
            "{:,} → {:,}".format(*shift.tokens),
        )
        for shift in comparison.shifts
    ]
    environment = [(d.what, _fact(d.before), _fact(d.after)) for d in comparison.environment]
    return [
        Table(
            "Changed outcomes", ["Tool", "Before", "After", "", "Call numbers", "Calls"], changes
        ),
        Table("Shifts", ["Tool", "Ran in both", "p50", "p95", "Tokens"], shifts),
        Table("Differences of environment", ["What", "Before", "After"], environment),
    ]


def duration(estimate: Estimate | None) -> str:
    if estimate is None:
        return ""
    text = f"{estimate.ms / 1000:g} s" if estimate.ms >= 1000 else f"{estimate.ms:g} ms"
    return "≥ " * estimate.at_least + text


def _field(path: str, rule: str) -> str:
    if rule == "unknown_key":  # Its name is the model's text, and so was not recorded.
        return f"{path.removesuffix('[*]')}.(unknown key)".removeprefix(".")
    return path or "(all)"


def _fact(value: object) -> str:
    return "(none)" if value is None else str(value)


def _verdict(verdict: Verdict) -> str:
    broken = (
        f"{_field(breach.field, breach.rule)}: {breach.rule}" + " (stand-in)" * breach.stand_in
        for breach in verdict.violations
    )
    return "\n".join(filter(None, [verdict.code, verdict.reason, *broken]))


def _judgement(change: Change) -> str:
    return "regression" if change.regression else "verdict lost" if change.verdict_lost else ""


def _positions(change: Change) -> str:
    more = " … (--json has all)" * (len(change.calls) > _LISTED_CALLS)
    return ", ".join(map(str, change.calls[:_LISTED_CALLS])) + more
