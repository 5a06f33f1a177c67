"""One span for each call, after the GenAI conventions.

A span is built when its call ends, and only if it is sampled: the tool's name is not known
sooner, and a tracer's live span would cost every call a fifth of its time.
"""

import re
import time
from collections.abc import Awaitable, Sequence
from random import getrandbits
from typing import Any

from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.sampling import TraceIdRatioBased
from opentelemetry.trace import SpanContext, Status, StatusCode, TraceFlags, get_current_span
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from toolcar.core.call import Call, Proceed
from toolcar.core.failure import Failure
from toolcar.telemetry.environment import Destination, sampling
from toolcar.telemetry.exporters import SCOPE, describe_service, open_exporter
from toolcar.telemetry.metrics import ERROR_TYPE, FAULT, TOOL, tool_label

_UNSAMPLED = re.compile(r"00-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-0[02]")
# Ids come from the caller. One that could be a sentence or an email address is left out.
_PLAIN_ID = re.compile(r"[A-Za-z0-9_.:-]{1,128}")
_PROPAGATOR = TraceContextTextMapPropagator()
_SAMPLED = TraceFlags(TraceFlags.SAMPLED)


class SpanStep:
    def __init__(self, destinations: Sequence[Destination]) -> None:
        self._resource = describe_service()
        self._follows_parent, share = sampling()
        self._bound = TraceIdRatioBased(share).bound
        self.processors = [BatchSpanProcessor(open_exporter("TRACES", to)) for to in destinations]

    def __call__(self, call: Call, proceed: Proceed) -> Awaitable[bytes]:
        parent = None
        if call.traceparent:
            if self._follows_parent and _UNSAMPLED.fullmatch(call.traceparent):
                return proceed(call)
            parent = _read_parent(call)
        trace_id = parent.trace_id if parent else getrandbits(128) or 1
        span_id = getrandbits(64) or 1
        if parent and self._follows_parent:
            sampled = parent.trace_flags.sampled
        else:  # As the SDK's sampler decides, without the objects that it builds.
            sampled = trace_id & TraceIdRatioBased.TRACE_ID_LIMIT < self._bound
        # Also if not sampled, or the handler's spans would begin a trace of their own.
        call.traceparent = f"00-{trace_id:032x}-{span_id:016x}-{'01' if sampled else '00'}"
        call.tracestate = parent.trace_state.to_header() if parent else ""
        if not sampled:
            return proceed(call)
        own = SpanContext(trace_id, span_id, False, _SAMPLED, parent and parent.trace_state)
        return self._record(call, proceed, own, parent)

    async def _record(
        self, call: Call, proceed: Proceed, own: SpanContext, parent: SpanContext | None
    ) -> bytes:
        failure = None
        try:
            return await proceed(call)
        except Failure as error:
            failure = error
            raise
        finally:
            now = time.time_ns()
            span = ReadableSpan(
                f"execute_tool {tool_label(call)}",
                own,
                parent,
                self._resource,
                _attributes(call, failure),
                status=Status(StatusCode.ERROR if failure else StatusCode.UNSET),
                start_time=now - int((time.monotonic() - call.received) * 1e9),
                end_time=now,
                instrumentation_scope=SCOPE,
            )
            for processor in self.processors:
                processor.on_end(span)


def _read_parent(call: Call) -> SpanContext | None:
    carrier = {"traceparent": call.traceparent}
    if call.tracestate:
        carrier["tracestate"] = call.tracestate
    parent = get_current_span(_PROPAGATOR.extract(carrier)).get_span_context()
    return parent if parent.is_valid else None


def _attributes(call: Call, failure: Failure | None) -> dict[str, Any]:
    attributes: dict[str, Any] = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.type": "function",
        TOOL: tool_label(call),
    }
    # Some models put the tool's name in the id, as in `functions.NAME:0`, also one they invented.
    call_id = call.call_id if call.resolved else ""
    for name, value in (("gen_ai.tool.call.id", call_id), ("toolcar.run.id", call.run_id)):
        if _PLAIN_ID.fullmatch(value):
            attributes[name] = value
    if call.started is not None:
        attributes["toolcar.queue.wait"] = call.started - call.received
    if call.repairs:
        attributes["toolcar.repairs"] = sorted({repair.kind for repair in call.repairs})
    if failure:
        attributes |= {
            ERROR_TYPE: failure.code.name,
            FAULT: failure.fault.name,
            "toolcar.execution": failure.execution.name,
            "toolcar.error.id": failure.error_id,
        }
    return attributes
