"""Finds the steps of a turn: the model's calls with their results, which can only go together."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from toolcar.context.trimming.pieces import Message, Piece


class Step(NamedTuple):
    messages: list[Message]
    # The last message of the next step. From then on, this one is stale.
    outdated_by: Message

    @property
    def turn(self) -> int:
        return self.messages[0].turn

    @property
    def tokens(self) -> int:
        return sum(message.tokens for message in self.messages)

    @property
    def results(self) -> list[Piece]:
        return [result for message in self.messages for result in message.results]


def droppable(messages: Sequence[Message]) -> list[Step]:
    """The steps without which the history is still valid, and still has all the user's words."""
    found = []
    earlier: list[Message] = []
    for step in _complete(messages):
        if earlier and earlier[0].turn == step[0].turn and _may_go(earlier):
            found.append(Step(earlier, step[-1]))
        earlier = step
    return found


def _complete(messages: Sequence[Message]) -> Iterator[list[Message]]:
    step: list[Message] = []
    unanswered, answered = 0, False
    for message in messages:
        begins = message.role == "assistant" and not message.continues
        if step and (message.turn != step[0].turn or (begins and answered and not unanswered)):
            if answered and not unanswered:
                yield step
            step, unanswered, answered = [], 0, False
        if message.role == "assistant" or (step and message.role != "system"):
            step.append(message)
            for piece in message.pieces:
                if piece.call_id is not None:
                    answered = piece.part == "tool_results"
                    unanswered += -1 if answered else 1
    if answered and not unanswered:
        yield step


def _may_go(step: Sequence[Message]) -> bool:
    return not any(piece.signed or piece.part == "user" for m in step for piece in m.pieces)
