"""The error codes, and the one table of what each implies.

The enums mirror errors.proto, so that workers need not load Protobuf; a test keeps them equal.
"""

from enum import IntEnum
from typing import NamedTuple


class ErrorCode(IntEnum):
    TOOL_NOT_FOUND = 1
    INVALID_JSON = 2
    INVALID_ARGUMENTS = 3
    INVALID_RESOURCE_KEY = 4
    RESOURCE_NOT_FOUND = 5
    REJECTED = 6
    ARGUMENTS_TOO_LARGE = 7
    LOOP_DETECTED = 8
    RETRIES_EXHAUSTED = 9
    PERMISSION_DENIED = 20
    MISSING_CONTEXT = 21
    RATE_LIMITED = 22
    IDEMPOTENCY_CONFLICT = 23
    CANCELLED = 24
    DEADLINE_EXCEEDED = 40
    EXECUTION_FAILED = 41
    WORKER_CRASHED = 42
    INVALID_OUTPUT = 43
    UPSTREAM_UNAVAILABLE = 44
    CIRCUIT_OPEN = 45
    OVERLOADED = 46


class Fault(IntEnum):
    FAULT_MODEL = 1
    FAULT_CALLER = 2
    FAULT_SYSTEM = 3


class NextAction(IntEnum):
    NEXT_ACTION_FIX_AND_RETRY = 1
    NEXT_ACTION_RETRY_LATER = 2
    NEXT_ACTION_USE_FALLBACK = 3
    NEXT_ACTION_STOP = 4


class Execution(IntEnum):
    EXECUTION_NOT_STARTED = 1
    EXECUTION_FINISHED = 2
    EXECUTION_UNKNOWN = 3


MODEL, CALLER, SYSTEM = Fault
FIX, LATER, FALLBACK, STOP = NextAction
NOT_STARTED, FINISHED, UNKNOWN = Execution

# What a model is told of a call with side effects whose execution is unknown.
MAY_HAVE_RUN = "It may have taken effect."
DO_NOT_REPEAT = f"{MAY_HAVE_RUN} Do not repeat it; tell the user that."


class Meaning(NamedTuple):
    fault: Fault
    next_action: NextAction
    grpc_status: str
    message: str


_TABLE = {
    "TOOL_NOT_FOUND": (MODEL, FIX, "NOT_FOUND", "There is no tool of this name."),
    "INVALID_JSON": (MODEL, FIX, "INVALID_ARGUMENT", "The arguments are not valid JSON."),
    "INVALID_ARGUMENTS": (MODEL, FIX, "INVALID_ARGUMENT", "The arguments are not valid."),
    "INVALID_RESOURCE_KEY": (MODEL, FIX, "INVALID_ARGUMENT", "The resource key is not valid."),
    "RESOURCE_NOT_FOUND": (MODEL, FIX, "NOT_FOUND", "Nothing was found for these arguments."),
    "REJECTED": (MODEL, FIX, "FAILED_PRECONDITION", "The tool declined this call."),
    "ARGUMENTS_TOO_LARGE": (MODEL, FIX, "INVALID_ARGUMENT", "The arguments are too large."),
    "LOOP_DETECTED": (MODEL, STOP, "FAILED_PRECONDITION", "This call keeps giving one result."),
    "RETRIES_EXHAUSTED": (MODEL, FALLBACK, "FAILED_PRECONDITION", "Too many invalid calls."),
    "PERMISSION_DENIED": (CALLER, STOP, "PERMISSION_DENIED", "This call is not permitted."),
    "MISSING_CONTEXT": (CALLER, STOP, "FAILED_PRECONDITION", "The application left out a value."),
    "RATE_LIMITED": (CALLER, LATER, "RESOURCE_EXHAUSTED", "The tool's quota is used up."),
    "IDEMPOTENCY_CONFLICT": (CALLER, STOP, "ALREADY_EXISTS", "The key belongs to another call."),
    "CANCELLED": (CALLER, STOP, "CANCELLED", "The call was cancelled."),
    "DEADLINE_EXCEEDED": (SYSTEM, FALLBACK, "DEADLINE_EXCEEDED", "The tool ran out of time."),
    "EXECUTION_FAILED": (SYSTEM, FALLBACK, "INTERNAL", "The tool failed."),
    "WORKER_CRASHED": (SYSTEM, FALLBACK, "INTERNAL", "The tool crashed."),
    "INVALID_OUTPUT": (SYSTEM, FALLBACK, "INTERNAL", "The tool's result breaks its contract."),
    "UPSTREAM_UNAVAILABLE": (SYSTEM, FALLBACK, "UNAVAILABLE", "The tool cannot be reached."),
    "CIRCUIT_OPEN": (SYSTEM, FALLBACK, "UNAVAILABLE", "The tool is paused after failures."),
    "OVERLOADED": (SYSTEM, FALLBACK, "RESOURCE_EXHAUSTED", "The tool is too busy."),
}
MEANINGS = {code: Meaning(*_TABLE[code.name]) for code in ErrorCode}
