"""A conversation in the form that all providers share, and the requests made about it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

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
    # It holds the result of a tool that the provider began to run in an earlier message.
    continues: bool = False
    turn: int = 0
    # These three as of the last `add_up`.
    tokens: int = 0
    signed: bool = False
    results: list[Piece] = field(init=False)

    def add_up(self) -> None:
        self.tokens, self.signed, self.results = FRAMING_TOKENS, False, []
        for piece in self.pieces:
            self.tokens += piece.tokens
            self.signed |= piece.signed
            if piece.replace:
                self.results.append(piece)


class Removed(NamedTuple):
    """What a note stands for: the first turns, and the first steps of the later ones."""

    messages: Sequence[Message] = ()
    turns: int = 0
    steps: int = 0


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
    # Whether any result, step or turn has given way.
    left_out: bool = False
    # What the new handles stand for, and the handles that the conversation held already.
    to_store: dict[str, bytes] = field(default_factory=dict)
    to_renew: list[str] = field(default_factory=list)

    def report(self) -> dict[str, Any]:
        """The fields of TrimContextResponse, apart from the messages."""
        return {
            "fits": self.fits,
            "tokens_before": sum(self.parts_before.values()),
            "tokens_after": sum(self.parts_after.values()),
            "parts_before": self.parts_before,
            "parts_after": self.parts_after,
            "digested_results": self.digested_results,
            "dropped_turns": self.dropped_turns,
            "warnings": self.warnings,
        }
