"""Converts between the API's messages and the pipeline's values."""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import grpc

from toolcar.core.call import ANONYMOUS, Call, Caller, Identify, Outcome
from toolcar.core.codes import SYSTEM
from toolcar.core.failure import Failure
from toolcar.v1 import errors_pb2, service_pb2

Context = grpc.aio.ServicerContext[Any, Any]
_Request = service_pb2.CallToolRequest | service_pb2.RunTurnRequest

# An answer must leave this long before the gRPC deadline, or the caller sees only that.
_REPLY_SECONDS = 0.05


@dataclass(slots=True)
class Envelope:
    """What an rpc says about all the calls in it."""

    caller: Caller
    deadline: float
    metadata: Mapping[str, Any]

    def call(self, name: str, arguments: str | bytes) -> Call:
        return Call(
            name,
            arguments,
            caller=self.caller,
            deadline=self.deadline,
            traceparent=self.metadata.get("traceparent", ""),
            tracestate=self.metadata.get("tracestate", ""),
        )

    def read(self, request: service_pb2.CallToolRequest, received: float = 0) -> Call:
        call = self.call(request.name, request.arguments_json)
        call.call_id, call.received = request.call_id, received or call.received
        apply_settings(call, request)
        if request.traceparent:
            call.traceparent, call.tracestate = request.traceparent, request.tracestate
        return call


async def open_envelope(context: Context, identify: Identify | None) -> Envelope:
    """Ends the rpc with UNAUTHENTICATED if its credentials identify nobody."""
    deadline = math.inf
    if (remaining := context.time_remaining()) is not None:
        deadline = time.monotonic() + remaining - min(_REPLY_SECONDS, remaining / 3)
    metadata: dict[str, Any] = dict(context.invocation_metadata() or ())
    if identify is None:
        return Envelope(ANONYMOUS, deadline, metadata)
    certificate = next(iter(context.auth_context().get("x509_pem_cert", ())), b"")
    try:
        return Envelope(
            await identify(metadata.get("authorization", ""), certificate), deadline, metadata
        )
    except Failure as failure:
        status = grpc.StatusCode["UNAVAILABLE" if failure.fault is SYSTEM else "UNAUTHENTICATED"]
        await context.abort(status, f"{failure.code.name}: {failure.message}")


def apply_settings(call: Call, request: _Request) -> None:
    call.run_id, call.idempotency_key = request.run_id, request.idempotency_key
    if request.context:
        call.context = dict(request.context)
    call.deadline = min(call.deadline, call.received + timeout_of(request))


def timeout_of(request: _Request) -> float:
    if request.HasField("timeout"):
        return request.timeout.seconds + request.timeout.nanos / 1e9 or math.inf
    return math.inf


def write_response(response: service_pb2.CallToolResponse, call: Call, outcome: Outcome) -> None:
    # Protobuf takes UTF-8 bytes for a string, which saves a copy.
    response.content = outcome.content  # type: ignore[assignment]
    if call.call_id:
        response.call_id = call.call_id
    for kind, field in call.repairs:
        response.repairs.add(kind=kind, field=field)
    if outcome.failure:
        response.error.CopyFrom(error_message(outcome.failure, outcome.fallback_reply))
    elif call.whole_result is not None:
        response.whole_json = call.whole_result  # type: ignore[assignment]


def error_message(failure: Failure, fallback_reply: str) -> errors_pb2.ToolError:
    return errors_pb2.ToolError(
        code=failure.code.name,
        fault=failure.fault.name,
        next_action=failure.next_action.name,
        execution=failure.execution.name,
        message=failure.message,
        violations=[violation._asdict() for violation in failure.violations],
        reason=failure.reason,
        suggestions=failure.suggestions,
        retries_left=failure.retries_left,
        retry_after=None if failure.retry_after is None else timedelta(seconds=failure.retry_after),
        fallback_reply=fallback_reply,
        error_id=failure.error_id,
    )
