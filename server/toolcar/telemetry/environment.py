"""Reads the standard OTEL_* variables that decide what is exported. It imports no SDK."""

import os
import re
from typing import Literal

from toolcar.core.failure import SetupError

Signal = Literal["TRACES", "METRICS"]
Destination = Literal["grpc", "http", "console"]

# Written without a scheme, or with the port that is registered for OTLP over gRPC.
_LOOKS_LIKE_GRPC = re.compile(r"(?!https?://).+|.*:4317/?", re.IGNORECASE)


def destinations(signal: Signal) -> list[Destination]:
    """Where a signal is to go: nowhere, unless an exporter or an endpoint is set."""
    if _read("OTEL_SDK_DISABLED").lower() == "true":
        return []
    variable = f"OTEL_{signal}_EXPORTER"
    names = set(_read(variable).lower().replace(",", " ").split())
    if not names and _otlp_setting(signal, "ENDPOINT"):
        names = {"otlp"}
    if not names <= {"otlp", "console", "none"}:
        page = " For a Prometheus page, use --metrics-listen." * (signal == "METRICS")
        raise SetupError(f"{variable} must be `otlp`, `console` or `none`.{page}")
    return [_protocol(signal) if name == "otlp" else "console" for name in names - {"none"}]


def _protocol(signal: Signal) -> Destination:
    match _otlp_setting(signal, "PROTOCOL").lower():
        case "grpc":
            return "grpc"
        case "http/protobuf":
            return "http"
        case "":
            endpoint = _otlp_setting(signal, "ENDPOINT")
            return "grpc" if _LOOKS_LIKE_GRPC.fullmatch(endpoint) else "http"
    raise SetupError(
        f"OTEL_EXPORTER_OTLP_PROTOCOL and OTEL_EXPORTER_OTLP_{signal}_PROTOCOL"
        " must be `grpc` or `http/protobuf`."
    )


def _otlp_setting(signal: Signal, name: str) -> str:
    return _read(f"OTEL_EXPORTER_OTLP_{signal}_{name}") or _read(f"OTEL_EXPORTER_OTLP_{name}")


def _read(variable: str) -> str:
    return os.environ.get(variable, "").strip()
