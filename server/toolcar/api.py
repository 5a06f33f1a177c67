"""The `@tool` decorator, and what a handler raises and annotates its parameters with."""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from types import FrameType
from typing import Any, Literal, TypedDict, TypeVar, Unpack, overload

from toolcar.core import schema
from toolcar.core.codes import ErrorCode

_YEAR = 365 * 86_400.0

Function = TypeVar("Function", bound=Callable[..., Any])


class ToolOptions(TypedDict, total=False):
    name: str
    description: str
    timeout: float
    idempotency_level: Literal["NO_SIDE_EFFECTS", "IDEMPOTENT", "IDEMPOTENCY_UNKNOWN"]
    fallback_json: str
    fallback_reply: str
    max_concurrency: int
    rate_limit: float
    max_result_tokens: int
    scopes: Sequence[str]
    pollable: bool
    output_fields: Sequence[str]
    input_schema: Mapping[str, Any]
    output_schema: Mapping[str, Any]


@dataclass(frozen=True)
class Registration:
    function: Callable[..., Any]
    options: dict[str, Any]
    # The path and line of `tool` itself, which may be in a class or a factory.
    written_at: tuple[str, int]
    module: str
    # The module's own line that led there.
    line: int
    # Within the tool folder. The worker that imports it fills this in.
    file: str = ""

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}"


registrations: list[Registration] = []


@overload
def tool(function: Function, /, **options: Unpack[ToolOptions]) -> Function: ...
@overload
def tool(alias: str = ..., /, **options: Unpack[ToolOptions]) -> Callable[[Function], Function]: ...
def tool(function: Any = None, /, **options: Unpack[ToolOptions]) -> Any:
    """Make a function a tool, and leave it callable as it was.

    It implements the rpc of the same name. Without one, its contract is `input_schema`,
    or else its type hints and docstring.
    """
    if isinstance(function, str):  # `@tool("search")`, as agent frameworks have it
        function, options["name"] = None, function
    if function is None:
        return lambda function: tool(function, **options)
    # The module being imported owns the tool, wherever the function was defined.
    owner = _nearest_frame(lambda frame: frame.f_code.co_name == "<module>")
    caller = _nearest_frame(lambda frame: frame.f_globals is not globals())
    module = owner.f_globals.get("__name__", "")
    written_at = caller.f_code.co_filename, caller.f_lineno
    registrations.append(Registration(function, dict(options), written_at, module, owner.f_lineno))
    return function


def _nearest_frame(fits: Callable[[FrameType], bool]) -> FrameType:
    frame = sys._getframe()
    while not fits(frame) and frame.f_back:
        frame = frame.f_back
    return frame


class ToolError(Exception):
    """Raise this in a handler to answer with a typed error.

    `message` reaches the model as it is. Without one, the message is the comment on the
    contract's enum value called `reason`, or else the code's own. Text in the place of
    the code, as in `ToolError("Sold out.")`, is the message of a REJECTED.
    """

    def __init__(
        self,
        code: ErrorCode | str,
        message: str = "",
        *,
        reason: str = "",
        retry_after: float | None = None,
    ) -> None:
        super().__init__(code, message)
        if isinstance(code, str) and code not in ErrorCode.__members__:
            code, message = ErrorCode.REJECTED, f"{code} {message}".strip()
        self.code = ErrorCode[code] if isinstance(code, str) else ErrorCode(code)
        self.message = message
        self.reason = reason
        self.retry_after = None if retry_after is None else min(max(0, float(retry_after)), _YEAR)

    def __str__(self) -> str:
        return ": ".join(filter(None, [self.code.name, self.reason, self.message]))


@dataclass(frozen=True)
class FromContext:
    """`Annotated[str, FromContext("context.user_id")]` hides a parameter from the model."""

    source: str

    def __get_pydantic_json_schema__(self, core_schema: Any, handler: Any) -> schema.Schema:
        return {**handler(core_schema), schema.FROM_CONTEXT: self.source}


@dataclass(frozen=True)
class SafeToRecord:
    """`Annotated[int, SafeToRecord()]` keeps a parameter's real value in recordings."""

    def __get_pydantic_json_schema__(self, core_schema: Any, handler: Any) -> schema.Schema:
        return {**handler(core_schema), schema.SAFE_TO_RECORD: True}
