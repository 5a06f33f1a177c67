"""What a request says about its call besides the arguments, in headers or in `_meta`."""

import base64
from collections.abc import Mapping
from typing import Any

import msgspec

from toolcar.core.call import Call
from toolcar.core.codes import ErrorCode
from toolcar.core.failure import Failure

_CONTEXT = "toolcar-context"


def apply_settings(call: Call, headers: Mapping[str, str], meta: Mapping[str, Any]) -> None:
    """A setting that cannot be read refuses the call: without its key, it might run twice."""
    # Headers are often the same for all of a client's calls, so `_meta` is the more exact.
    trace = meta if isinstance(meta.get("traceparent"), str) else headers
    call.traceparent = trace.get("traceparent", "")
    if isinstance(tracestate := trace.get("tracestate"), str):
        call.tracestate = tracestate
    try:
        call.run_id = _text("toolcar-run-id", headers, meta)
        call.idempotency_key = _text("toolcar-idempotency-key", headers, meta)
        call.context = _context(headers, meta)
    except Failure as failure:
        call.refusal = failure


def _text(name: str, headers: Mapping[str, str], meta: Mapping[str, Any]) -> str:
    value = meta.get(name)
    if value is not None and not isinstance(value, str):
        raise Failure(ErrorCode.MISSING_CONTEXT, f"{name} in `_meta` must be a string.")
    return value or headers.get(name, "")


def _context(headers: Mapping[str, str], meta: Mapping[str, Any]) -> dict[str, str]:
    """Here a header wins, so that a client cannot overrule the gateway that sets it."""
    context: dict[str, str] = {}
    try:
        if (given := meta.get(_CONTEXT)) is not None:
            context |= msgspec.convert(given, dict[str, str])
        # The name and encoding that it has in gRPC's metadata, whose padding is optional.
        if encoded := headers.get(f"{_CONTEXT}-bin"):
            context |= msgspec.json.decode(base64.b64decode(encoded + "=="), type=dict[str, str])
        if text := headers.get(_CONTEXT):
            context |= msgspec.json.decode(text, type=dict[str, str])
    except ValueError:
        reason = f"{_CONTEXT} must be a JSON object of strings."
        raise Failure(ErrorCode.MISSING_CONTEXT, reason) from None
    return context
