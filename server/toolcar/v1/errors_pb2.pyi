import datetime

from google.protobuf import duration_pb2 as _duration_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ErrorCode(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    ERROR_CODE_UNSPECIFIED: _ClassVar[ErrorCode]
    TOOL_NOT_FOUND: _ClassVar[ErrorCode]
    INVALID_JSON: _ClassVar[ErrorCode]
    INVALID_ARGUMENTS: _ClassVar[ErrorCode]
    INVALID_RESOURCE_KEY: _ClassVar[ErrorCode]
    RESOURCE_NOT_FOUND: _ClassVar[ErrorCode]
    REJECTED: _ClassVar[ErrorCode]
    ARGUMENTS_TOO_LARGE: _ClassVar[ErrorCode]
    LOOP_DETECTED: _ClassVar[ErrorCode]
    RETRIES_EXHAUSTED: _ClassVar[ErrorCode]
    PERMISSION_DENIED: _ClassVar[ErrorCode]
    MISSING_CONTEXT: _ClassVar[ErrorCode]
    RATE_LIMITED: _ClassVar[ErrorCode]
    IDEMPOTENCY_CONFLICT: _ClassVar[ErrorCode]
    CANCELLED: _ClassVar[ErrorCode]
    DEADLINE_EXCEEDED: _ClassVar[ErrorCode]
    EXECUTION_FAILED: _ClassVar[ErrorCode]
    WORKER_CRASHED: _ClassVar[ErrorCode]
    INVALID_OUTPUT: _ClassVar[ErrorCode]
    UPSTREAM_UNAVAILABLE: _ClassVar[ErrorCode]
    CIRCUIT_OPEN: _ClassVar[ErrorCode]
    OVERLOADED: _ClassVar[ErrorCode]

class Fault(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    FAULT_UNSPECIFIED: _ClassVar[Fault]
    FAULT_MODEL: _ClassVar[Fault]
    FAULT_CALLER: _ClassVar[Fault]
    FAULT_SYSTEM: _ClassVar[Fault]

class NextAction(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    NEXT_ACTION_UNSPECIFIED: _ClassVar[NextAction]
    NEXT_ACTION_FIX_AND_RETRY: _ClassVar[NextAction]
    NEXT_ACTION_RETRY_LATER: _ClassVar[NextAction]
    NEXT_ACTION_USE_FALLBACK: _ClassVar[NextAction]
    NEXT_ACTION_STOP: _ClassVar[NextAction]

class Execution(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    EXECUTION_UNSPECIFIED: _ClassVar[Execution]
    EXECUTION_NOT_STARTED: _ClassVar[Execution]
    EXECUTION_FINISHED: _ClassVar[Execution]
    EXECUTION_UNKNOWN: _ClassVar[Execution]
ERROR_CODE_UNSPECIFIED: ErrorCode
TOOL_NOT_FOUND: ErrorCode
INVALID_JSON: ErrorCode
INVALID_ARGUMENTS: ErrorCode
INVALID_RESOURCE_KEY: ErrorCode
RESOURCE_NOT_FOUND: ErrorCode
REJECTED: ErrorCode
ARGUMENTS_TOO_LARGE: ErrorCode
LOOP_DETECTED: ErrorCode
RETRIES_EXHAUSTED: ErrorCode
PERMISSION_DENIED: ErrorCode
MISSING_CONTEXT: ErrorCode
RATE_LIMITED: ErrorCode
IDEMPOTENCY_CONFLICT: ErrorCode
CANCELLED: ErrorCode
DEADLINE_EXCEEDED: ErrorCode
EXECUTION_FAILED: ErrorCode
WORKER_CRASHED: ErrorCode
INVALID_OUTPUT: ErrorCode
UPSTREAM_UNAVAILABLE: ErrorCode
CIRCUIT_OPEN: ErrorCode
OVERLOADED: ErrorCode
FAULT_UNSPECIFIED: Fault
FAULT_MODEL: Fault
FAULT_CALLER: Fault
FAULT_SYSTEM: Fault
NEXT_ACTION_UNSPECIFIED: NextAction
NEXT_ACTION_FIX_AND_RETRY: NextAction
NEXT_ACTION_RETRY_LATER: NextAction
NEXT_ACTION_USE_FALLBACK: NextAction
NEXT_ACTION_STOP: NextAction
EXECUTION_UNSPECIFIED: Execution
EXECUTION_NOT_STARTED: Execution
EXECUTION_FINISHED: Execution
EXECUTION_UNKNOWN: Execution

class ToolError(_message.Message):
    __slots__ = ("code", "fault", "next_action", "execution", "message", "violations", "reason", "suggestions", "retries_left", "retry_after", "fallback_reply", "error_id", "fallback_json")
    CODE_FIELD_NUMBER: _ClassVar[int]
    FAULT_FIELD_NUMBER: _ClassVar[int]
    NEXT_ACTION_FIELD_NUMBER: _ClassVar[int]
    EXECUTION_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    VIOLATIONS_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    SUGGESTIONS_FIELD_NUMBER: _ClassVar[int]
    RETRIES_LEFT_FIELD_NUMBER: _ClassVar[int]
    RETRY_AFTER_FIELD_NUMBER: _ClassVar[int]
    FALLBACK_REPLY_FIELD_NUMBER: _ClassVar[int]
    ERROR_ID_FIELD_NUMBER: _ClassVar[int]
    FALLBACK_JSON_FIELD_NUMBER: _ClassVar[int]
    code: ErrorCode
    fault: Fault
    next_action: NextAction
    execution: Execution
    message: str
    violations: _containers.RepeatedCompositeFieldContainer[Violation]
    reason: str
    suggestions: _containers.RepeatedScalarFieldContainer[str]
    retries_left: int
    retry_after: _duration_pb2.Duration
    fallback_reply: str
    error_id: str
    fallback_json: str
    def __init__(self, code: _Optional[_Union[ErrorCode, str]] = ..., fault: _Optional[_Union[Fault, str]] = ..., next_action: _Optional[_Union[NextAction, str]] = ..., execution: _Optional[_Union[Execution, str]] = ..., message: _Optional[str] = ..., violations: _Optional[_Iterable[_Union[Violation, _Mapping]]] = ..., reason: _Optional[str] = ..., suggestions: _Optional[_Iterable[str]] = ..., retries_left: _Optional[int] = ..., retry_after: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., fallback_reply: _Optional[str] = ..., error_id: _Optional[str] = ..., fallback_json: _Optional[str] = ...) -> None: ...

class Violation(_message.Message):
    __slots__ = ("field", "rule", "message")
    FIELD_FIELD_NUMBER: _ClassVar[int]
    RULE_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    field: str
    rule: str
    message: str
    def __init__(self, field: _Optional[str] = ..., rule: _Optional[str] = ..., message: _Optional[str] = ...) -> None: ...
