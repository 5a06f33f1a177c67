from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class TrimContextRequest(_message.Message):
    __slots__ = ("format", "messages_json", "max_tokens", "keep_last_turns", "system", "keep_last_thinking")
    FORMAT_FIELD_NUMBER: _ClassVar[int]
    MESSAGES_JSON_FIELD_NUMBER: _ClassVar[int]
    MAX_TOKENS_FIELD_NUMBER: _ClassVar[int]
    KEEP_LAST_TURNS_FIELD_NUMBER: _ClassVar[int]
    SYSTEM_FIELD_NUMBER: _ClassVar[int]
    KEEP_LAST_THINKING_FIELD_NUMBER: _ClassVar[int]
    format: str
    messages_json: str
    max_tokens: int
    keep_last_turns: int
    system: str
    keep_last_thinking: bool
    def __init__(self, format: _Optional[str] = ..., messages_json: _Optional[str] = ..., max_tokens: _Optional[int] = ..., keep_last_turns: _Optional[int] = ..., system: _Optional[str] = ..., keep_last_thinking: _Optional[bool] = ...) -> None: ...

class TrimContextResponse(_message.Message):
    __slots__ = ("messages_json", "tokens_before", "tokens_after", "warnings", "fits", "parts_before", "parts_after", "digested_results", "dropped_turns")
    MESSAGES_JSON_FIELD_NUMBER: _ClassVar[int]
    TOKENS_BEFORE_FIELD_NUMBER: _ClassVar[int]
    TOKENS_AFTER_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    FITS_FIELD_NUMBER: _ClassVar[int]
    PARTS_BEFORE_FIELD_NUMBER: _ClassVar[int]
    PARTS_AFTER_FIELD_NUMBER: _ClassVar[int]
    DIGESTED_RESULTS_FIELD_NUMBER: _ClassVar[int]
    DROPPED_TURNS_FIELD_NUMBER: _ClassVar[int]
    messages_json: str
    tokens_before: int
    tokens_after: int
    warnings: _containers.RepeatedScalarFieldContainer[str]
    fits: bool
    parts_before: TokensByPart
    parts_after: TokensByPart
    digested_results: int
    dropped_turns: int
    def __init__(self, messages_json: _Optional[str] = ..., tokens_before: _Optional[int] = ..., tokens_after: _Optional[int] = ..., warnings: _Optional[_Iterable[str]] = ..., fits: _Optional[bool] = ..., parts_before: _Optional[_Union[TokensByPart, _Mapping]] = ..., parts_after: _Optional[_Union[TokensByPart, _Mapping]] = ..., digested_results: _Optional[int] = ..., dropped_turns: _Optional[int] = ...) -> None: ...

class TokensByPart(_message.Message):
    __slots__ = ("system", "user", "assistant", "tool_calls", "tool_results")
    SYSTEM_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    ASSISTANT_FIELD_NUMBER: _ClassVar[int]
    TOOL_CALLS_FIELD_NUMBER: _ClassVar[int]
    TOOL_RESULTS_FIELD_NUMBER: _ClassVar[int]
    system: int
    user: int
    assistant: int
    tool_calls: int
    tool_results: int
    def __init__(self, system: _Optional[int] = ..., user: _Optional[int] = ..., assistant: _Optional[int] = ..., tool_calls: _Optional[int] = ..., tool_results: _Optional[int] = ...) -> None: ...

class StoreDocumentRequest(_message.Message):
    __slots__ = ("text", "title")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    TITLE_FIELD_NUMBER: _ClassVar[int]
    text: str
    title: str
    def __init__(self, text: _Optional[str] = ..., title: _Optional[str] = ...) -> None: ...

class StoreDocumentResponse(_message.Message):
    __slots__ = ("handle", "outline", "prompt", "document_tokens", "prompt_tokens")
    HANDLE_FIELD_NUMBER: _ClassVar[int]
    OUTLINE_FIELD_NUMBER: _ClassVar[int]
    PROMPT_FIELD_NUMBER: _ClassVar[int]
    DOCUMENT_TOKENS_FIELD_NUMBER: _ClassVar[int]
    PROMPT_TOKENS_FIELD_NUMBER: _ClassVar[int]
    handle: str
    outline: str
    prompt: str
    document_tokens: int
    prompt_tokens: int
    def __init__(self, handle: _Optional[str] = ..., outline: _Optional[str] = ..., prompt: _Optional[str] = ..., document_tokens: _Optional[int] = ..., prompt_tokens: _Optional[int] = ...) -> None: ...
