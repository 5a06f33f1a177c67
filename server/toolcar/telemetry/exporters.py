"""The SDK's exporters, which read the rest of the OTEL_* variables themselves."""

import importlib
import logging
import sys
from collections.abc import Callable
from importlib.metadata import version
from typing import Any

from opentelemetry.sdk.resources import SERVICE_NAME, Resource
from opentelemetry.sdk.util.instrumentation import InstrumentationScope

from toolcar.core import log, redaction
from toolcar.telemetry.environment import Destination, Signal

SCOPE = InstrumentationScope("toolcar", version("toolcar"))

_NAMES = {"TRACES": ("trace", "trace", "Span"), "METRICS": ("metrics", "metric", "Metric")}


class _Service(Resource):
    def __hash__(self) -> int:
        # The encoder asks for each span, and the SDK answers by writing the attributes as JSON.
        return 0


def describe_service() -> Resource:
    attributes = dict(Resource.create().attributes)
    if str(attributes[SERVICE_NAME]).startswith("unknown_service"):
        attributes[SERVICE_NAME] = "toolcar"
    return _Service(attributes)


def open_exporter(signal: Signal, destination: Destination) -> Any:
    package, module, item = _NAMES[signal]
    if destination == "console":
        console = importlib.import_module(f"opentelemetry.sdk.{package}.export")
        # Standard output may be carrying MCP.
        return getattr(console, f"Console{item}Exporter")(out=sys.stderr)
    otlp = importlib.import_module(
        f"opentelemetry.exporter.otlp.proto.{destination}.{module}_exporter"
    )
    exporter = getattr(otlp, f"OTLP{item}Exporter")()
    exporter.export = _reporting_outages(exporter.export, signal.lower())
    if not redaction.show_values:
        # It logs every retry, with an address that may hold a password.
        logging.getLogger("opentelemetry.exporter").setLevel(logging.CRITICAL)
    return exporter


def _reporting_outages(export: Callable[..., Any], signal: str) -> Callable[..., Any]:
    """One log line when exports begin to fail, and one when they work again."""
    failing = False

    def reporting(*arguments: Any, **named: Any) -> Any:
        nonlocal failing
        result = export(*arguments, **named)
        was_failing, failing = failing, result.name != "SUCCESS"
        if failing and not was_failing:
            hint = "check the OTEL_EXPORTER_OTLP_* endpoint, protocol and headers"
            log.warning("telemetry export is failing", signal=signal, hint=hint)
        elif was_failing and not failing:
            log.info("telemetry export works again", signal=signal)
        return result

    return reporting
