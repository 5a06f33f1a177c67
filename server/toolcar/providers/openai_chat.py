"""OpenAI's Chat Completions API, and the many servers that imitate it."""

from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import UNSET, Raw, Struct, UnsetType

from toolcar.core.tool import Tool
from toolcar.providers.openai_strict import function
from toolcar.providers.turn import NO_ARGUMENTS, Answer, Turn, TurnCall, argument_text

EXPECTED = "a whole chat completion, or one of its choices with `message` and `finish_reason`"

# Compatible servers, and OpenAI with a forced tool, say "stop" after a call.
_FINISHED = ("tool_calls", "stop")


class _Function(Struct):
    name: str
    arguments: Raw = NO_ARGUMENTS


class _Call(Struct):
    id: str | None = None
    type: str | None = None
    function: _Function | None = None


class _Message(Struct):
    tool_calls: list[_Call] | None = None
    function_call: _Function | None = None


class _Choice(Struct):
    message: _Message
    finish_reason: str | None = None


class _Body(Struct):
    choices: list[_Choice] | None = None
    message: _Message | None = None
    finish_reason: str | UnsetType | None = UNSET


def definitions(tools: Sequence[Tool], strict: bool) -> list[dict[str, Any]]:
    return [{"type": "function", "function": function(tool, strict)} for tool in tools]


def read(body: str) -> Turn:
    choice = _first_choice(msgspec.json.decode(body, type=_Body))
    if choice.message.function_call and not choice.message.tool_calls:
        raise msgspec.ValidationError("It has the old `function_call`: send `tools` instead")
    calls = []
    for position, call in enumerate(choice.message.tool_calls or ()):
        if call.type not in (None, "", "function"):
            continue
        if call.function is None:
            raise msgspec.ValidationError("A tool call has no `function`")
        arguments = argument_text(call.function.arguments)
        calls.append(TurnCall(call.id or f"call_{position}", call.function.name, arguments))
    return Turn(calls, cut_off=choice.finish_reason not in _FINISHED)


def write(answers: Sequence[Answer]) -> list[dict[str, Any]]:
    return [
        {"role": "tool", "tool_call_id": call.id, "content": content.decode()}
        for call, content, _ in answers
    ]


def _first_choice(body: _Body) -> _Choice:
    if body.choices:
        return body.choices[0]
    if body.message is None or body.finish_reason is UNSET:
        raise msgspec.ValidationError(
            "It has no `choices`, and a message alone does not say whether it was cut off"
        )
    return _Choice(body.message, body.finish_reason)
