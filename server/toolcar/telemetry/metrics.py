"""Counts calls, and says what the metrics are. The page and the OTLP export both read this.

The SDK's instruments would cost more than all the rest of telemetry, so a call only adds to
plain lists here. Other threads read copies of them.
"""

import time
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from toolcar.core.call import Call, Proceed
from toolcar.core.codes import MEANINGS, ErrorCode, Fault
from toolcar.core.failure import Failure

TOOL = "gen_ai.tool.name"
ERROR_TYPE = "error.type"
FAULT = "toolcar.fault"

_DURATION_BOUNDS = [0.01 * 2**power for power in range(14)]  # from the GenAI conventions
_WAIT_BOUNDS = [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10]


@dataclass(frozen=True)
class Readings:
    """What the sidecar can say of itself when asked. Safe to call from any thread."""

    # By state: "idle" and "busy".
    workers: Callable[[], Mapping[str, int]]
    # Since the start, by cause: "stopped" (at a deadline or cancellation), "memory" and "crash".
    worker_deaths: Callable[[], Mapping[str, int]]
    # By tool: "closed", "open" or "half_open".
    breakers: Callable[[], Mapping[str, str]]


# A histogram's count in each bucket, and then its sum. Of any other metric, just its value.
Row = list[float]


class Metric(NamedTuple):
    name: str
    kind: Literal["counter", "gauge", "histogram"]
    description: str
    labels: Sequence[str]
    # By the labels' values, of which an empty one means that the label is absent.
    rows: Mapping[tuple[str, ...], Row]
    # Of a histogram, in seconds.
    bounds: Sequence[float] = ()


def tool_label(call: Call) -> str:
    """A name that matches no tool is the model's own text, and there is no end of those."""
    return call.tool.name if call.resolved else "_OTHER"


class Metrics:
    def __init__(self, readings: Readings) -> None:
        self._readings = readings
        self._durations = _histograms(_DURATION_BOUNDS)
        self._waits = _histograms(_WAIT_BOUNDS)
        self._repairs = Counter[tuple[str, ...]]()

    async def count(self, call: Call, proceed: Proceed) -> bytes:
        code = ""
        try:
            return await proceed(call)
        except Failure as failure:
            code = failure.code.name
            raise
        finally:
            tool, seconds = tool_label(call), time.monotonic() - call.received
            _observe(self._durations[tool, code], _DURATION_BOUNDS, seconds, call.count)
            if call.started is not None:
                _observe(self._waits[tool,], _WAIT_BOUNDS, call.started - call.received)
            if call.repairs:
                self._repairs.update({(tool, repair.kind) for repair in call.repairs})

    def read(self) -> list[Metric]:
        durations, deaths = _copy(self._durations), self._readings.worker_deaths()
        return [
            Metric(
                "gen_ai.execute_tool.duration",
                "histogram",
                "Time from a call's arrival to its outcome.",
                (TOOL, ERROR_TYPE),
                durations,
                _DURATION_BOUNDS,
            ),
            Metric(
                "toolcar.queue.wait",
                "histogram",
                "Time from a call's arrival to the start of its tool.",
                (TOOL,),
                _copy(self._waits),
                _WAIT_BOUNDS,
            ),
            Metric(
                "toolcar.faults",
                "counter",
                "Failed calls, by whose mistake it was.",
                (TOOL, FAULT),
                _faults(durations),
            ),
            Metric(
                "toolcar.repairs",
                "counter",
                "Calls that had a repair of this kind.",
                (TOOL, "kind"),
                {key: [count] for key, count in dict(self._repairs).items()},
            ),
            Metric(
                "toolcar.workers",
                "gauge",
                "Worker processes.",
                ("state",),
                {(state,): [count] for state, count in self._readings.workers().items()},
            ),
            Metric(
                "toolcar.worker.deaths",
                "counter",
                "Workers that were stopped for a call, ran out of memory or crashed.",
                ("cause",),
                {(cause,): [deaths.get(cause, 0)] for cause in ("stopped", "memory", "crash")},
            ),
            Metric(
                "toolcar.breaker.state",
                "gauge",
                "1 for the state that a tool's circuit breaker is in, and 0 for the others.",
                (TOOL, "state"),
                {
                    (tool, state): [int(state == current)]
                    for tool, current in self._readings.breakers().items()
                    for state in ("closed", "open", "half_open")
                },
            ),
        ]


def _histograms(bounds: Sequence[float]) -> dict[tuple[str, ...], Row]:
    return defaultdict(lambda: [0] * (len(bounds) + 2))


def _observe(row: Row, bounds: Sequence[float], seconds: float, count: int = 1) -> None:
    row[bisect_left(bounds, seconds)] += count
    row[-1] += seconds * count


def _copy(rows: dict[tuple[str, ...], Row]) -> dict[tuple[str, ...], Row]:
    return {key: row.copy() for key, row in rows.copy().items()}


def _faults(durations: Mapping[tuple[str, ...], Row]) -> dict[tuple[str, ...], Row]:
    # With zeros, because a rate cannot see the step from an absent series to its first value.
    faults: dict[tuple[str, ...], Row] = {
        (tool, fault.name): [0] for tool, _ in durations for fault in Fault
    }
    for (tool, code), row in durations.items():
        if code:
            faults[tool, MEANINGS[ErrorCode[code]].fault.name][0] += sum(row[:-1])
    return faults
