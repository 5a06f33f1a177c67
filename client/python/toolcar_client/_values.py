"""The values that callers pass in and get back."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, NamedTuple

import jiter

from toolcar_client._errors import ToolError

Arguments = Mapping[str, Any] | str | None


@dataclass
class Call:
    """One call of a batch. The fields are the parameters of `Client.call`."""

    name: str
    arguments: Arguments = None
    _: KW_ONLY
    call_id: str = ""
    run_id: str = ""
    timeout: float | None = None
    idempotency_key: str = ""
    context: Mapping[str, str] | None = None


class Repair(NamedTuple):
    """A mistake that had exactly one reading, and the path of its field."""

    kind: str
    field: str


@dataclass(slots=True)
class Outcome:
    """How a call ended. `content` is always the JSON text to hand the model."""

    content: str
    error: ToolError | None = None
    repairs: list[Repair] = field(default_factory=list)
    call_id: str = ""
    _whole_json: str = field(default="", repr=False)

    @property
    def ok(self) -> bool:
        return self.error is None

    @property
    def value(self) -> Any:
        """The parsed result, whole even if `content` was shortened. Raises `error` if it is set."""
        if self.error is not None:
            raise self.error
        return jiter.from_json((self._whole_json or self.content).encode())


@dataclass(slots=True)
class Turn:
    """The answers to a model's response. Append `messages` after the model's own message."""

    messages: list[Any]
    outcomes: list[Outcome]
    run_id: str
    cut_off: bool


class ToolInfo(NamedTuple):
    name: str
    description: str
    timeout: float
    idempotency_level: str
    rpc: str


@dataclass(slots=True)
class ToolList:
    """The tools that the caller may use. `definitions` is ready to pass to the provider."""

    tools: list[ToolInfo]
    definitions: Any


class TokensByPart(NamedTuple):
    system: int
    user: int
    assistant: int
    tool_calls: int
    tool_results: int


@dataclass(slots=True)
class Trimmed:
    """A conversation for the model. If it does not fit, the first of `warnings` says why."""

    messages: list[Any]
    messages_json: str = field(repr=False)
    fits: bool
    tokens_before: int
    tokens_after: int
    parts_before: TokensByPart
    parts_after: TokensByPart
    digested_results: int
    dropped_turns: int
    warnings: list[str]


class Document(NamedTuple):
    """A stored text. Put `prompt` into the prompt in its place."""

    handle: str
    outline: str
    prompt: str
    document_tokens: int
    prompt_tokens: int
