"""What a call is told when the sidecar did not answer it. Raw gRPC statuses end here."""

import json

from grpc import StatusCode

from toolcar.core.codes import MEANINGS, NOT_STARTED, UNKNOWN, ErrorCode, Execution
from toolcar.v1 import errors_pb2
from toolcar_client._errors import RequestRefused, ToolError

FALLBACK_REPLY = "Sorry, I can't do that right now. Please try again in a moment."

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
        message = f"The sidecar refused the credentials: {details}"
        return _error(ErrorCode.PERMISSION_DENIED, NOT_STARTED, message)
    # This client has no receive limit, so the message that was too large is the request.
    oversized = status is StatusCode.RESOURCE_EXHAUSTED and "Received message larger" in details
    return RequestRefused(status, details) if oversized or status in _REFUSALS else None


def content(error: ToolError) -> str:
    """Write a verdict for the model, in the sidecar's form."""
    advice = "Do not call this tool again now. Tell the user that it is unavailable."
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
            fallback_reply="" if code is ErrorCode.ARGUMENTS_TOO_LARGE else FALLBACK_REPLY,
        )
    )
