"""Suggests a tool's timeout, from how long its calls take and how long a user may wait."""

import json
import math
import re

from msgspec import Struct

from toolcar.recording.format import ToolInfo
from toolcar.recording.report.latency import Latencies

# With fewer, the 99th percentile is not among them.
ENOUGH_CALLS = 100
_HEADROOM = 2
# Less would be used up by a pause of the machine or the start of a worker.
_SHORTEST_SECONDS = 0.25


class Advice(Struct):
    # What to put in the tool's table of toolcar.toml. Empty if there are too few calls to tell.
    settings: dict[str, float]
    reasons: list[str]


def advise(
    tool: ToolInfo, latencies: Latencies, target: float, quota: float | None, peak_rate: int
) -> Advice:
    if len(latencies) < ENOUGH_CALLS:
        why = f"Too few calls to tell: {len(latencies)} ran, and it takes {ENOUGH_CALLS}."
        if cut := latencies.cut_short.total():
            why += f" {cut} of them timed out or were cancelled."
        return Advice({}, [why])
    tail = latencies.percentile(0.99)
    seconds = tail.ms / 1000
    wanted = max(_HEADROOM * seconds, _SHORTEST_SECONDS)
    reasons = [f"p99 is {seconds:.3g} s over {len(latencies):,} calls."]
    if tail.at_least:
        reasons = [f"p99 is at least {seconds:.3g} s: too many calls were cut short to know more."]
        wanted = max(wanted, tool.timeout)
    if tool.side_effects:
        wanted = max(wanted, latencies.percentile(1).ms / 1000)
        reasons.append("It has side effects, so it should have room for its slowest call.")
    timeout = min(_round_up(wanted), target)
    if wanted > target:
        reasons.append(f"It would need {_round_up(wanted):g} s, but the target is {target:g} s.")
        if lost := latencies.share_over(target * 1000 * 0.98):
            reasons.append(f"At least {lost:.1%} of calls will time out: give it a fallback.")
    elif tail.at_least:
        reasons.append("Record again with this timeout.")
    settings = {"timeout": timeout}
    if quota:
        # Little's law: this many run at once at the quota's rate, when they are slow.
        at_once = max(1, math.ceil(quota * min(_HEADROOM * seconds, timeout)))
        settings |= {"rate_limit": quota, "max_concurrency": at_once}
        reasons.append(f"Its quota of {quota:g} calls a second needs {at_once} at once.")
        if peak_rate > max(quota, 1):
            reasons.append(f"The busiest second had {peak_rate:,} calls, which is over the quota.")
    return Advice(settings, reasons)


def as_toml(advice: dict[str, Advice]) -> str:
    tables = [_table(name, each) for name, each in advice.items() if each.settings]
    if unknown := len(advice) - len(tables):
        tables.append(f"# Too few calls to tell for {unknown:,} tool(s): it takes {ENOUGH_CALLS}.")
    return "\n\n".join(tables)


def _table(name: str, advice: Advice) -> str:
    key = name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else json.dumps(name, ensure_ascii=False)
    comments = [f"# {reason}" for reason in advice.reasons]
    settings = [f"{setting} = {value!r}" for setting, value in advice.settings.items()]
    return "\n".join([f"[tools.{key}]", *comments, *settings])


def _round_up(seconds: float) -> float:
    """To two figures."""
    step = 10.0 ** (math.floor(math.log10(seconds)) - 1)
    return round(math.ceil(seconds / step - 1e-9) * step, 6)
