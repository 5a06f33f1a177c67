"""The two exceptions: a tool call that failed, and a request that could not be served."""

from enum import IntEnum
from typing import Any, NamedTuple, Self, TypeVar

import grpc
from google.rpc import status_pb2

from toolcar.core.codes import ErrorCode, Execution, Fault, NextAction
from toolcar.v1 import errors_pb2

E = TypeVar("E", bound=IntEnum)


class Violation(NamedTuple):
    """One broken rule: the field's path, the rule's name, and what was expected."""

    field: str
    rule: str
    message: str


class ToolError(Exception):
    """Why a tool call failed, and what to do about it. errors.proto describes each field."""

    def __init__(self, error: errors_pb2.ToolError) -> None:
        self._proto = error
        self.code = _member(ErrorCode, error.code)
        self.fault = _member(Fault, error.fault)
        self.next_action = _member(NextAction, error.next_action)
        self.execution = _member(Execution, error.execution)
        self.message = error.message
        self.violations = [Violation(v.field, v.rule, v.message) for v in error.violations]
        self.reason = error.reason
        self.suggestions = list(error.suggestions)
        self.retries_left = error.retries_left if error.HasField("retries_left") else None
        self.retry_after = (
            error.retry_after.ToNanoseconds() / 1e9 if error.HasField("retry_after") else None
        )
        self.fallback_reply = error.fallback_reply
        self.fallback_json = error.fallback_json
        self.error_id = error.error_id
        details = "".join(f" [{v.field or 'arguments'}: {v.message}]" for v in self.violations)
        super().__init__(f"{self.code.name}: {self.message}{details}")

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._proto,)

    @classmethod
    def from_rpc_error(cls, error: grpc.RpcError) -> Self | None:
        """Return the error in a typed rpc's status, or None if only the transport failed."""
        found = errors_pb2.ToolError()
        trailers: Any = error.trailing_metadata() or ()
        for key, value in trailers:
            if key == "grpc-status-details-bin":
                for detail in status_pb2.Status.FromString(value).details:
                    if detail.Unpack(found):
                        return cls(found)
        return None


class RequestRefused(Exception):
    """The sidecar refused a request as a whole, such as for an unknown format. Nothing was run."""

    def __init__(self, status: grpc.StatusCode, message: str) -> None:
        super().__init__(status, message)
        self.status = status
        self.message = message

    def __str__(self) -> str:
        return f"{self.status.name}: {self.message}"


def _member(enum: type[E], number: int) -> E:
    """Look a number up. One from a newer sidecar gets a stand-in, so that `.name` still works."""
    try:
        return enum(number)
    except ValueError:
        member = int.__new__(enum, number)
        member._name_, member._value_ = f"UNRECOGNIZED_{number}", number
        return member
