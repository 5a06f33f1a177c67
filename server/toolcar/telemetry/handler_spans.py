"""The provider for a worker whose handlers use only the OpenTelemetry API."""

import os
from collections.abc import Sequence

from opentelemetry import trace
from opentelemetry.sdk.trace import Event, ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.util.types import Attributes

from toolcar.telemetry.environment import Destination
from toolcar.telemetry.exporters import describe_service, open_exporter

# Shorter than the SDK's five seconds, because a worker that is killed takes its queue with it.
_DELAY_MILLISECONDS = 500
_EXCEPTION_TEXT = frozenset({"exception.message", "exception.stacktrace", "error.message"})


def install(destinations: Sequence[Destination]) -> None:
    """It flushes from an exit handler, which a worker runs when it is dismissed."""
    provider = TracerProvider(resource=describe_service())
    delay = None if os.environ.get("OTEL_BSP_SCHEDULE_DELAY") else _DELAY_MILLISECONDS
    for destination in destinations:
        exporter = open_exporter("TRACES", destination)
        provider.add_span_processor(_Redacting(exporter, schedule_delay_millis=delay))
    trace.set_tracer_provider(provider)


class _Redacting(BatchSpanProcessor):
    """The API copies an exception's text into an event, and into the status of the span."""

    def on_end(self, span: ReadableSpan) -> None:
        events = [Event(e.name, _without_text(e.attributes), e.timestamp) for e in span.events]
        redacted = ReadableSpan(
            span.name,
            span.context,
            span.parent,
            span.resource,
            _without_text(span.attributes),
            events,
            span.links,
            span.kind,
            status=trace.Status(span.status.status_code),
            start_time=span.start_time,
            end_time=span.end_time,
            instrumentation_scope=span.instrumentation_scope,
        )
        super().on_end(redacted)


def _without_text(attributes: Attributes) -> Attributes:
    return {key: value for key, value in (attributes or {}).items() if key not in _EXCEPTION_TEXT}
