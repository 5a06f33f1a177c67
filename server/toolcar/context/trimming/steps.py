"""Finds the steps of a turn: the model's calls with their results, which can only go together."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from toolcar.context.trimming.pieces import Message, Piece


@dataclass(slots=True)
class Step:
    turn: int
    messages: list[Message] = field(default_factory=list)
    results: list[Piece] = field(default_factory=list)
    tokens: int = 0
    # Without it the history is still valid, and still has all the user's words.
    may_go: bool = True
    _unanswered: int = 0
    _answered: bool = False

    @property
    def complete(self) -> bool:
        return self._answered and not self._unanswered

    def add(self, message: Message) -> None:
        self.messages.append(message)
        self.results += message.results
        self.tokens += message.tokens
        for piece in message.pieces:
            if piece.signed or piece.part == "user":
                self.may_go = False
            if piece.call_id is not None:
                self._answered = piece.part == "tool_results"
                self._unanswered += -1 if self._answered else 1


def droppable(messages: Sequence[Message]) -> dict[Message, Step]:
    """Each step that may go, under the last message of the next one, which makes it stale."""
    return {
        following.messages[-1]: step
        for step, following in pairwise(step for step in _divide(messages) if step.complete)
        if step.may_go and step.turn == following.turn
    }


def _divide(messages: Sequence[Message]) -> list[Step]:
    steps: list[Step] = []
    step = None
    for message in messages:
        if step and message.turn != step.turn:
            step = None
        if message.role == "assistant" and (not step or (step.complete and not message.continues)):
            steps.append(step := Step(message.turn))
        if step and message.role != "system":
            step.add(message)
    return steps
