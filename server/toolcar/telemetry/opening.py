"""Switches on the telemetry that is asked for. What is off is not even imported."""

import asyncio
import contextlib
import threading
import time
from collections.abc import AsyncIterator, Callable, Sequence

from toolcar.core import log
from toolcar.core.call import Step
from toolcar.core.failure import SetupError, needing_extra
from toolcar.telemetry.environment import check_exports, destinations
from toolcar.telemetry.logs import log_failures
from toolcar.telemetry.metrics import Metrics, Readings
from toolcar.telemetry.settings import TelemetrySettings

__all__ = ["Readings", "open_telemetry"]

# How long the end of the sidecar waits for a collector.
_FLUSH_SECONDS = 1.0

Flush = Callable[[], None]


@contextlib.asynccontextmanager
async def open_telemetry(
    settings: TelemetrySettings, readings: Readings, *, serving: bool
) -> AsyncIterator[list[Step]]:
    """Yields the pipeline's observers, outermost first. Unless `serving`, there is only the log."""
    try:
        steps, flushes = _start(settings, readings) if serving else ([], [])
    except (ValueError, OSError) as error:  # The SDK's words about one of its own settings.
        raise SetupError(f"an OTEL_* variable is not valid: {error}") from None
    try:
        yield [*steps, log_failures]
    finally:
        if flushes:
            await asyncio.to_thread(_flush, flushes)


def _start(settings: TelemetrySettings, readings: Readings) -> tuple[list[Step], list[Flush]]:
    check_exports()
    steps: list[Step] = []
    flushes: list[Flush] = []
    if traces := destinations("TRACES"):
        with needing_extra("otel", "Exporting traces, as the OTEL_* variables ask,"):
            from toolcar.telemetry.spans import SpanStep

            spans = SpanStep(traces)
        steps.append(spans)
        flushes += [processor.shutdown for processor in spans.processors]
    metrics = Metrics(readings)
    if pushes := destinations("METRICS"):
        with needing_extra("otel", "Exporting metrics, as the OTEL_* variables ask,"):
            from toolcar.telemetry.pushing import push_metrics

            flushes.append(push_metrics(pushes, metrics))
    if settings.metrics_listen:
        with needing_extra("otel", "--metrics-listen"):
            from toolcar.telemetry.page import serve_page
        log.info("serving metrics", listen=serve_page(settings.metrics_listen, metrics))
    if pushes or settings.metrics_listen:
        steps.append(metrics.count)
    return steps, flushes


def _flush(flushes: Sequence[Flush]) -> None:
    # In threads that the exit does not wait for: an exporter retries for far longer than this.
    threads = [threading.Thread(target=flush, daemon=True) for flush in flushes]
    for thread in threads:
        thread.start()
    give_up = time.monotonic() + _FLUSH_SECONDS
    for thread in threads:
        thread.join(max(give_up - time.monotonic(), 0))
