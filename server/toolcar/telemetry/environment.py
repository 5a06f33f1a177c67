"""Reads the standard OTEL_* variables that decide what is exported. It imports no SDK."""

import contextlib
import os
import re
from functools import partial
from typing import Literal, get_args

from toolcar.core.failure import SetupError

Signal = Literal["TRACES", "METRICS"]
Destination = Literal["grpc", "http", "console"]

# Written without a scheme, or with the port that is registered for OTLP over gRPC.
_LOOKS_LIKE_GRPC = re.compile(r"(?!https?://).+|.*:4317/?", re.IGNORECASE)
_HEADER = re.compile(r"\s*([^\s:=]+\s*=.*)?")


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


def sampling() -> tuple[bool, float]:
    """Whether a caller's decision is followed, and the share of other calls that is traced."""
    name = _read("OTEL_TRACES_SAMPLER").lower() or "parentbased_always_on"
    kind = name.removeprefix("parentbased_")
    ratio = _read("OTEL_TRACES_SAMPLER_ARG") or "1"
    shares = {"always_on": "1", "always_off": "0", "traceidratio": ratio}
    if kind not in shares:
        raise SetupError(
            f"OTEL_TRACES_SAMPLER must be one of {', '.join(shares)}, or one of those after"
            " `parentbased_`."
        )
    with contextlib.suppress(ValueError):
        if 0 <= (share := float(shares[kind])) <= 1:
            return kind != name, share
    raise SetupError("OTEL_TRACES_SAMPLER_ARG must be a number from 0 to 1, such as 0.1.")


def check_exports() -> None:
    """Refuse what the SDK would crash on, or would pass over and then fail every export."""
    for signal in get_args(Signal):
        for destination in set(destinations(signal)) - {"console"}:
            if problem := _problem(signal, destination):
                raise SetupError(f"OTEL_EXPORTER_OTLP_{problem}")


def _problem(signal: Signal, destination: Destination) -> str | None:
    setting = partial(_otlp_setting, signal)
    if destination == "http" and not re.match(r"(?i)https?://|$", setting("ENDPOINT")):
        return "ENDPOINT must begin with http:// or https://, unless the protocol is `grpc`."
    if destination == "grpc" and setting("COMPRESSION").lower() not in ("", "gzip"):
        return "COMPRESSION must be `gzip` or unset, if the protocol is `grpc`."
    if not all(map(_HEADER.fullmatch, setting("HEADERS").split(","))):
        return "HEADERS must be NAME=VALUE pairs, with commas between."
    for name in ("CERTIFICATE", "CLIENT_CERTIFICATE", "CLIENT_KEY"):
        if setting(name) and not os.access(setting(name), os.R_OK):
            return f"{name}: cannot read {setting(name)}"
    return None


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
