"""A model's turn, in the form that all providers share."""

from typing import NamedTuple

import msgspec

NO_ARGUMENTS = msgspec.Raw(b"{}")


class FormatError(ValueError):
    """An unknown format, or a body that is not in its format. The text quotes no value."""


class TurnCall(NamedTuple):
    # Empty where the provider pairs by position and sent none.
    id: str
    name: str
    arguments: str


class Turn(NamedTuple):
    calls: list[TurnCall]
    # The model did not finish, or it is not known that it did. No call may be run.
    cut_off: bool


class Answer(NamedTuple):
    call: TurnCall
    content: bytes
    is_error: bool


def ended_early(stop_reason: str | None, calls: list[TurnCall]) -> bool:
    """By the stop reasons that Anthropic and Bedrock share."""
    # A stop sequence is a proper end for text, but may have fallen inside a call.
    finished = ("tool_use", "end_turn") if calls else ("tool_use", "end_turn", "stop_sequence")
    return stop_reason not in finished


def argument_text(raw: msgspec.Raw) -> str:
    """The arguments as the model wrote them: a string's contents, or an object's own bytes.

    An object is never parsed here, which would round numbers and hide duplicate keys.
    """
    text = bytes(raw).decode()
    if text == "null":  # How SDKs dump an absent value.
        return "{}"
    return msgspec.json.decode(raw, type=str) if text.startswith('"') else text
