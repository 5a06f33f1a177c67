"""The one small value that every kind of contract is loaded into."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from toolcar.core.schema import Schema
from toolcar.core.settings import ToolSettings

if TYPE_CHECKING:
    from toolcar.core.call import Call

# Runs a call whose arguments are valid. It returns the result as JSON, cut down to the declared
# fields, or raises Failure. It answers by `call.deadline`, and stops the work if it can.
Executor = Callable[["Call"], Awaitable[bytes]]


class Repair(NamedTuple):
    kind: str
    field: str = ""


class ReadOptions(NamedTuple):
    repair: bool = True
    # The tool is idempotent, so the same object written twice can only mean one call.
    repeatable: bool = False
    max_depth: int = 64
    # Raise NotQuick instead of doing work that well-formed, valid arguments would not need.
    quick: bool = False


class NotQuick(Exception):
    """The arguments need the slow path, which must not run on the event loop."""


class Contract(Protocol):
    """What a tool takes and returns. Its methods are pure, and it can be pickled."""

    output_schema: Schema
    # Each hidden field's source, such as {"user_id": "claims.sub"}.
    hidden: Mapping[str, str]
    # Whether it has rules whose cost may grow faster than the input.
    costly: bool
    # Whether `check_result` has anything to add to the executor's own shaping.
    checks_results: bool

    @property
    def input_schema(self) -> Schema:
        """What the model may send: no hidden field is in it."""

    @property
    def whole_schema(self) -> Schema:
        """`input_schema` with the hidden fields too."""

    def read(
        self, arguments: str | bytes, hidden: Mapping[str, Any], options: ReadOptions
    ) -> tuple[bytes, list[Repair]]:
        """Turn a model's text, or a typed rpc's message, into valid JSON, or raise Failure."""

    def check_result(self, result: bytes) -> None:
        """Raise Failure if a shaped result breaks a rule."""


class TypedContract(Contract, Protocol):
    """The contract of a tool that has an rpc."""

    def encode_result(self, result: bytes) -> bytes:
        """A shaped result as the rpc's serialized response."""


@dataclass(frozen=True, slots=True, eq=False)
class Tool:
    name: str
    description: str
    settings: ToolSettings
    contract: Contract
    executor: Executor
    # Where it is declared, as `file:line`.
    origin: str = ""
    # The typed rpc, as `package.Service/Method`, if the contract is Protobuf.
    rpc: str = ""
    # `settings.fallback_json`, checked and shaped.
    fallback: bytes | None = None
    # The contract's own reasons for a ToolError, each with its comment.
    reasons: Mapping[str, str] = field(default_factory=dict)

    @property
    def side_effect_free(self) -> bool:
        return self.settings.idempotency_level == "NO_SIDE_EFFECTS"
