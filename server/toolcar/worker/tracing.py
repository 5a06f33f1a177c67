"""Makes a handler's spans children of its call's. A worker that has none imports nothing."""

import contextlib
import functools
import os
import sys
from collections.abc import Iterator

from toolcar.core.failure import SetupError
from toolcar.telemetry.environment import destinations

_API = "opentelemetry.trace"
_UNTRACED = contextlib.nullcontext()

# The collector's credentials, once they have been taken out of the environment.
_withheld: dict[str, str] = {}


def prepare_tracing() -> None:
    """For when the module has been imported, so that no call waits for the SDK to load."""
    if _API in sys.modules:
        _provide()
    _withhold_credentials()


def continue_trace(traceparent: str, tracestate: str) -> contextlib.AbstractContextManager[object]:
    if traceparent and _API in sys.modules:
        return _as_child_of(traceparent, tracestate)
    return _UNTRACED


@contextlib.contextmanager
def _as_child_of(traceparent: str, tracestate: str) -> Iterator[None]:
    from opentelemetry import context
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    _provide()  # An earlier call may have been the first to import the API.
    carrier = {"traceparent": traceparent, "tracestate": tracestate}
    token = context.attach(TraceContextTextMapPropagator().extract(carrier))
    try:
        yield
    finally:
        context.detach(token)


@functools.cache
def _provide() -> None:
    """Export as the sidecar does, unless the module has set up a provider of its own."""
    from opentelemetry import trace

    if not isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
        return
    os.environ.update(_withheld)
    # `serve` refuses to start over any of these. For the other commands, spans are no matter.
    with contextlib.suppress(SetupError, ImportError, ValueError, OSError):
        if wanted := destinations("TRACES"):
            from toolcar.telemetry import handler_spans

            handler_spans.install(wanted)
    _withhold_credentials()


def _withhold_credentials() -> None:
    """Exporters have read them. A tool that shows its environment or starts a program must not."""
    for name in list(os.environ):
        if name.startswith("OTEL_") and name.endswith("_HEADERS"):
            _withheld[name] = os.environ.pop(name)
