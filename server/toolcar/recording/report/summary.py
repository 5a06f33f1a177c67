"""Adds calls up as they stream by."""

from collections import Counter, defaultdict
from collections.abc import Mapping

from msgspec import Struct

from toolcar.recording.format import OK, CallRecord, ToolInfo
from toolcar.recording.report.advice import Advice, advise, as_toml
from toolcar.recording.report.latency import CUT_SHORT, Estimate, Latencies


class FailureCount(Struct):
    tool: str
    fault: str
    code: str
    reason: str
    calls: int


class FieldCount(Struct):
    tool: str
    field: str
    rule: str
    calls: int
    # What the model was told about the field.
    description: str


class RepairCount(Struct):
    tool: str
    kind: str
    field: str
    calls: int


class ToolSummary(Struct):
    description: str
    timeout: float | None
    calls: int
    failed: int
    # Of the calls that started, by percentile, such as "p99".
    latency: dict[str, Estimate]
    histogram: list[tuple[float, int, int]]
    tokens_before: int
    tokens_after: int
    advice: Advice | None


class Summary(Struct):
    calls: int
    failed: int
    repaired: int
    not_run: int
    verdict_lost: int
    tokens_saved: int
    failures: list[FailureCount]
    fields: list[FieldCount]
    repairs: list[RepairCount]
    tools: dict[str, ToolSummary]
    advice_toml: str


class _ToolTally:
    def __init__(self) -> None:
        self.calls = self.failed = self.tokens_before = self.tokens_after = 0
        self.second = self.in_second = self.peak_rate = 0
        self.latencies = Latencies()


class Tally:
    def __init__(self) -> None:
        self._tools: defaultdict[str, _ToolTally] = defaultdict(_ToolTally)
        self._failures: Counter[tuple[str, str, str, str]] = Counter()
        self._fields: Counter[tuple[str, str, str]] = Counter()
        self._repairs: Counter[tuple[str, str, str]] = Counter()
        self._repaired = self._not_run = self._verdict_lost = 0

    def add(self, call: CallRecord) -> None:
        tool = self._tools[call.tool]
        tool.calls += call.count
        tool.tokens_before += call.tokens_before
        tool.tokens_after += call.tokens_after
        self._not_run += call.count if call.not_run else 0
        self._verdict_lost += call.verdict_lost
        if call.run_us is not None:
            tool.latencies.add(call.total_us, cut_short=call.code in CUT_SHORT)
            second = call.at_ms // 1000
            tool.in_second = tool.in_second + 1 if second == tool.second else 1
            tool.second, tool.peak_rate = second, max(tool.peak_rate, tool.in_second)
        if call.code != OK:
            tool.failed += call.count
            reason = call.reason or (call.unread.kind if call.unread and call.tool else "")
            if call.near and not reason:
                reason = f"close to {call.near[0]}"
            self._failures[call.tool, call.fault, call.code, reason] += call.count
            for breach in call.violations:
                self._fields[call.tool, breach.field, breach.rule] += 1
        if call.repairs:
            self._repaired += call.count
            for mend in call.repairs:
                self._repairs[call.tool, mend.kind, mend.field] += call.count

    def summary(
        self, infos: Mapping[str, ToolInfo], target: float, quotas: Mapping[str, float]
    ) -> Summary:
        busiest = sorted(self._tools.items(), key=lambda item: (-item[1].calls, item[0]))
        tools = {
            name: _summarise(tally, infos.get(name), target, quotas.get(name))
            for name, tally in busiest
            if name
        }
        return Summary(
            sum(tally.calls for tally in self._tools.values()),
            self._failures.total(),
            self._repaired,
            self._not_run,
            self._verdict_lost,
            sum(tool.tokens_before - tool.tokens_after for tool in tools.values()),
            [FailureCount(*key, calls) for key, calls in self._failures.most_common()],
            [
                FieldCount(tool, field, rule, calls, _description(infos.get(tool), field))
                for (tool, field, rule), calls in self._fields.most_common()
            ],
            [RepairCount(*key, calls) for key, calls in self._repairs.most_common()],
            tools,
            as_toml({name: tool.advice for name, tool in tools.items() if tool.advice}),
        )


def _summarise(
    tally: _ToolTally, info: ToolInfo | None, target: float, quota: float | None
) -> ToolSummary:
    latencies, advice = tally.latencies, None
    if info:
        advice = advise(info, latencies, target, quota or info.rate_limit, tally.peak_rate)
    return ToolSummary(
        info.description if info else "",
        info.timeout if info else None,
        tally.calls,
        tally.failed,
        {f"p{n}": latencies.percentile(n / 100) for n in (50, 95, 99) if latencies},
        latencies.histogram(),
        tally.tokens_before,
        tally.tokens_after,
        advice,
    )


def _description(info: ToolInfo | None, field: str) -> str:
    """The field's own, or else that of its list or map; for the whole call, the tool's."""
    if info is None:
        return ""
    parent = field.removesuffix("[*]")
    return info.fields.get(field) or (info.fields.get(parent, "") if parent else info.description)
