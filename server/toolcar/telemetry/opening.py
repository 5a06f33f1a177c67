import contextlib
from collections.abc import AsyncIterator, Callable, Mapping
from dataclasses import dataclass

from toolcar.core.call import Step
from toolcar.telemetry.logs import log_failures
from toolcar.telemetry.settings import TelemetrySettings


@dataclass(frozen=True)
class Readings:
    """What the sidecar can say of itself when asked. Safe to call from any thread."""

    # By state: "idle" and "busy".
    workers: Callable[[], Mapping[str, int]]
    # Since the start, by cause: "stopped" (at a deadline or cancellation), "memory" and "crash".
    worker_deaths: Callable[[], Mapping[str, int]]
    # By tool: "closed", "open" or "half_open".
    breakers: Callable[[], Mapping[str, str]]


@contextlib.asynccontextmanager
async def open_telemetry(
    settings: TelemetrySettings, readings: Readings, *, serving: bool
) -> AsyncIterator[list[Step]]:
    yield [log_failures]
