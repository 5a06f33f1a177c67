"""A conversation in the form that all providers share, and the requests made about it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, get_args

Role = Literal["system", "user", "assistant", "tool"]
Part = Literal["system", "user", "assistant", "tool_calls", "tool_results"]

# What a provider adds around each message, as an estimate.
FRAMING_TOKENS = 3


@dataclass(slots=True, eq=False)
class Piece:
    part: Part
    text: str
    # Starts as the estimate for what is not text.
    tokens: int = 0
    # Set for a call that the application must answer, and for its result. Empty if there is no id.
    call_id: str | None = None
    # The tool of a call.
    name: str = ""
    # Puts other text in a result's place, in the provider's own message.
    replace: Callable[[str], None] | None = None
    # Thinking whose signature covers all that came before it.
    signed: bool = False


@dataclass(slots=True, eq=False)
class Message:
    role: Role
    pieces: list[Piece]
    turn: int = 0
    # As of the last `add_up`.
    tokens: int = 0

    def add_up(self) -> None:
        self.tokens = FRAMING_TOKENS + sum([piece.tokens for piece in self.pieces])

    @property
    def results(self) -> list[Piece]:
        return [piece for piece in self.pieces if piece.replace]


class TrimRequest(NamedTuple):
    """See TrimContextRequest in context.proto."""

    format: str
    messages_json: str
    max_tokens: int = 0
    keep_last_turns: int = 0
    system: str = ""
    keep_last_thinking: bool = False


@dataclass(slots=True)
class Trimmed:
    messages_json: str
    parts_before: dict[str, int]
    parts_after: dict[str, int]
    fits: bool = True
    warnings: list[str] = field(default_factory=list)
    digested_results: int = 0
    dropped_turns: int = 0
    # What the new handles stand for, and the handles that the conversation held already.
    to_store: dict[str, bytes] = field(default_factory=dict)
    to_renew: list[str] = field(default_factory=list)

    def report(self) -> dict[str, Any]:
        """The fields of TrimContextResponse, apart from the messages."""
        return {
            "fits": self.fits,
            "tokens_before": sum(self.parts_before.values()),
            "tokens_after": sum(self.parts_after.values()),
            "parts_before": dict.fromkeys(get_args(Part), 0) | self.parts_before,
            "parts_after": dict.fromkeys(get_args(Part), 0) | self.parts_after,
            "digested_results": self.digested_results,
            "dropped_turns": self.dropped_turns,
            "warnings": self.warnings,
        }
