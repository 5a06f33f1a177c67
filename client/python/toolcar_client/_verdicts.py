"""What a call is told when the sidecar did not answer it. Raw gRPC statuses end here."""

import json

from grpc import StatusCode

from toolcar.core.codes import (
    DO_NOT_REPEAT,
    FALLBACK,
    FIX,
    MEANINGS,
    NOT_STARTED,
    STOP,
    UNKNOWN,
    ErrorCode,
    Execution,
)
from toolcar.v1 import errors_pb2
from toolcar_client._errors import RequestRefused, ToolError

# The sidecar's own wording, so that the model hears one voice.
_FALLBACK_REPLY = "Sorry, I can't do that right now. Please try again in a moment."
_ADVICE = {
    FIX: "Fix the call and try again.",
    FALLBACK: "Do not retry. Tell the user that this is not available now.",
    STOP: "Do not retry. Answer with what you have.",
}

_DENIALS = {StatusCode.UNAUTHENTICATED, StatusCode.PERMISSION_DENIED}
_REFUSALS = {StatusCode.INVALID_ARGUMENT, StatusCode.UNIMPLEMENTED}


def unreachable(address: str) -> ToolError:
    message = f"The sidecar at {address} cannot be reached. The call was not sent."
    return _error(ErrorCode.UPSTREAM_UNAVAILABLE, NOT_STARTED, message)


def broken(address: str) -> ToolError:
    message = f"The connection to the sidecar at {address} was lost. The call may have run."
    return _error(ErrorCode.UPSTREAM_UNAVAILABLE, UNKNOWN, message)


def closed(execution: Execution) -> ToolError:
    return _error(ErrorCode.CANCELLED, execution, "The client was closed.")


def too_large() -> ToolError:
    code = ErrorCode.ARGUMENTS_TOO_LARGE
    return _error(code, NOT_STARTED, MEANINGS[code].message)


def refusal(status: StatusCode, details: str) -> ToolError | RequestRefused | None:
    """Translate a status that proves that the rpc ran nothing. Return None for any other."""
    if status in _DENIALS:
        cause = details.removeprefix("PERMISSION_DENIED: ")
        message = f"The sidecar refused the credentials: {cause}"
        return _error(ErrorCode.PERMISSION_DENIED, NOT_STARTED, message)
    # gRPC uses RESOURCE_EXHAUSTED after a call has run too, so only two forms of it count: the
    # sidecar's receive limit (this client has none), and the sidecar's own, which names a code.
    over_limit = status is StatusCode.RESOURCE_EXHAUSTED and (
        "Received message larger" in details or details.partition(":")[0] in ErrorCode.__members__
    )
    return RequestRefused(status, details) if over_limit or status in _REFUSALS else None


def content(error: ToolError) -> str:
    """Write a verdict for the model, in the sidecar's form."""
    advice = DO_NOT_REPEAT if error.execution is UNKNOWN else _ADVICE[error.next_action]
    body = {"code": error.code.name, "message": error.message, "next": advice}
    return json.dumps({"error": body}, separators=(",", ":"), ensure_ascii=False)


def _error(code: ErrorCode, execution: Execution, message: str) -> ToolError:
    meaning = MEANINGS[code]
    return ToolError(
        errors_pb2.ToolError(
            code=code.name,
            fault=meaning.fault.name,
            next_action=meaning.next_action.name,
            execution=execution.name,
            message=message,
            fallback_reply="" if meaning.next_action is FIX else _FALLBACK_REPLY,
        )
    )
