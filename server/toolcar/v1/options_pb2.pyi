import datetime

from google.protobuf import descriptor_pb2 as _descriptor_pb2
from google.protobuf import duration_pb2 as _duration_pb2
from toolcar.v1 import errors_pb2 as _errors_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor
TOOL_FIELD_NUMBER: _ClassVar[int]
tool: _descriptor.FieldDescriptor
FIELD_FIELD_NUMBER: _ClassVar[int]
field: _descriptor.FieldDescriptor

class ToolOptions(_message.Message):
    __slots__ = ("name", "timeout", "fallback_json", "fallback_reply", "max_concurrency", "max_result_tokens", "scopes", "pollable", "sql", "rate_limit")
    NAME_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_FIELD_NUMBER: _ClassVar[int]
    FALLBACK_JSON_FIELD_NUMBER: _ClassVar[int]
    FALLBACK_REPLY_FIELD_NUMBER: _ClassVar[int]
    MAX_CONCURRENCY_FIELD_NUMBER: _ClassVar[int]
    MAX_RESULT_TOKENS_FIELD_NUMBER: _ClassVar[int]
    SCOPES_FIELD_NUMBER: _ClassVar[int]
    POLLABLE_FIELD_NUMBER: _ClassVar[int]
    SQL_FIELD_NUMBER: _ClassVar[int]
    RATE_LIMIT_FIELD_NUMBER: _ClassVar[int]
    name: str
    timeout: _duration_pb2.Duration
    fallback_json: str
    fallback_reply: str
    max_concurrency: int
    max_result_tokens: int
    scopes: _containers.RepeatedScalarFieldContainer[str]
    pollable: bool
    sql: SqlQuery
    rate_limit: float
    def __init__(self, name: _Optional[str] = ..., timeout: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., fallback_json: _Optional[str] = ..., fallback_reply: _Optional[str] = ..., max_concurrency: _Optional[int] = ..., max_result_tokens: _Optional[int] = ..., scopes: _Optional[_Iterable[str]] = ..., pollable: _Optional[bool] = ..., sql: _Optional[_Union[SqlQuery, _Mapping]] = ..., rate_limit: _Optional[float] = ...) -> None: ...

class SqlQuery(_message.Message):
    __slots__ = ("upstream", "query")
    UPSTREAM_FIELD_NUMBER: _ClassVar[int]
    QUERY_FIELD_NUMBER: _ClassVar[int]
    upstream: str
    query: str
    def __init__(self, upstream: _Optional[str] = ..., query: _Optional[str] = ...) -> None: ...

class FieldOptions(_message.Message):
    __slots__ = ("default_json", "error_code", "safe_to_record", "from_context")
    DEFAULT_JSON_FIELD_NUMBER: _ClassVar[int]
    ERROR_CODE_FIELD_NUMBER: _ClassVar[int]
    SAFE_TO_RECORD_FIELD_NUMBER: _ClassVar[int]
    FROM_CONTEXT_FIELD_NUMBER: _ClassVar[int]
    default_json: str
    error_code: _errors_pb2.ErrorCode
    safe_to_record: bool
    from_context: str
    def __init__(self, default_json: _Optional[str] = ..., error_code: _Optional[_Union[_errors_pb2.ErrorCode, str]] = ..., safe_to_record: _Optional[bool] = ..., from_context: _Optional[str] = ...) -> None: ...
