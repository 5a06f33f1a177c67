"""Turns what callers have (dicts, raw text, SDK objects, seconds, spans) into request fields."""

import base64
import json
import re
import sys
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import jiter
from google.protobuf.duration_pb2 import Duration

_SURROGATE = re.compile("[\ud800-\udfff]")
_LONGEST_TIMEOUT_S = 1e9


def text(raw: str) -> str:
    """Spell out lone surrogates, which Protobuf cannot carry, for the sidecar to refuse."""
    if raw.isascii():
        return raw
    # Without the space, a backslash just before would turn the escape into valid text.
    return _SURROGATE.sub(lambda found: f" \\u{ord(found[0]):04x}", raw)


def arguments_json(arguments: object) -> str:
    return "{}" if arguments is None else _json(arguments, _plain)


def response_json(response: object) -> str:
    # SDK classes have a None for every field that the provider left out.
    return _json(response, partial(_plain, exclude_none=True))


def messages_json(messages: object, blobs: dict[str, bytes]) -> str:
    """Notes in `blobs` the bytes that each base64 text stands for."""

    def plain(value: Any) -> Any:
        written = _plain(value, exclude_none=True)
        if isinstance(value, bytes | bytearray):
            blobs[written] = bytes(value)
        return written

    return _json(messages, plain)


def with_blobs(value: Any, blobs: Mapping[str, bytes]) -> Any:
    """Turn base64 back into the caller's bytes, or boto3 would encode it a second time."""
    if isinstance(value, dict):
        return {key: with_blobs(item, blobs) for key, item in value.items()}
    if isinstance(value, list):
        return [with_blobs(item, blobs) for item in value]
    return blobs.get(value, value) if value and isinstance(value, str) else value


def settings(
    run_id: str, timeout: float | None, idempotency_key: str, context: Mapping[str, str] | None
) -> dict[str, Any]:
    """The fields that a call and a turn share."""
    for key, value in (context or {}).items():
        if not (isinstance(key, str) and isinstance(value, str)):
            raise TypeError(f"context must map str to str, and its entry for {key!r} does not")
    return {
        "run_id": _optional_text("run_id", run_id),
        "timeout": _duration(timeout),
        "idempotency_key": _optional_text("idempotency_key", idempotency_key),
        "context": context,
    }


def _optional_text(name: str, value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    raise TypeError(f"{name} must be a str, not {type(value).__name__}")


def _duration(seconds: float | None) -> Duration | None:
    if seconds is None:
        return None
    # Zero would read as unset, and give a caller with no time left the tool's whole timeout.
    whole, nanos = divmod(max(round(min(seconds, _LONGEST_TIMEOUT_S) * 1e9), 1), 10**9)
    return Duration(seconds=whole, nanos=nanos)


def trace_context() -> dict[str, str]:
    """The current span's W3C headers, if the application has imported OpenTelemetry."""
    # By attribute, because another thread may be halfway through importing the module.
    current_span = getattr(sys.modules.get("opentelemetry.trace"), "get_current_span", None)
    if current_span is None or not (span := current_span().get_span_context()).is_valid:
        return {}
    headers = {"traceparent": f"00-{span.trace_id:032x}-{span.span_id:016x}-{span.trace_flags:02x}"}
    if span.trace_state:
        headers["tracestate"] = span.trace_state.to_header()
    return headers


def _json(value: object, fallback: Callable[[Any], Any]) -> str:
    if isinstance(value, bytes):
        value = value.decode(errors="surrogateescape")
    if isinstance(value, str):
        return text(value)
    try:
        return jiter.to_json(value, fallback=fallback).decode()
    except (UnicodeEncodeError, RecursionError):
        # A lone surrogate or deep nesting is the model's mistake, so it gets the sidecar's error.
        return text(json.dumps(value, ensure_ascii=False, default=partial(_lenient, fallback)))


def _plain(value: Any, *, exclude_none: bool = False) -> Any:
    """Stand in for a value that jiter cannot write."""
    if isinstance(value, bytes | bytearray):
        return base64.b64encode(value).decode()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, set | frozenset):
        return list(value)
    if hasattr(value, "model_dump"):
        return value.model_dump(by_alias=True, exclude_none=exclude_none, warnings=False)
    raise TypeError(f"{type(value).__name__} cannot be written as JSON")


def _lenient(fallback: Callable[[Any], Any], value: Any) -> Any:
    """Teach the standard library the types that only jiter knows."""
    try:
        return fallback(value)
    except TypeError:
        return jiter.from_json(jiter.to_json(value))
