"""OpenAI's Responses API."""

from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Raw, Struct

from toolcar.core.tool import Tool
from toolcar.providers.openai_strict import function
from toolcar.providers.turn import NO_ARGUMENTS, Answer, Turn, TurnCall, argument_text

EXPECTED = "a whole response, with `output` and `status`"


class _Item(Struct):
    type: str
    status: str | None = None
    id: str | None = None
    call_id: str | None = None
    name: str | None = None
    arguments: Raw = NO_ARGUMENTS


class _Body(Struct):
    output: list[_Item]
    status: str | None


def definitions(tools: Sequence[Tool], strict: bool) -> list[dict[str, Any]]:
    return [{"type": "function", **function(tool, strict)} for tool in tools]


def read(body: str) -> Turn:
    response = msgspec.json.decode(body, type=_Body)
    items = [item for item in response.output if item.type == "function_call"]
    calls = [
        TurnCall(
            item.call_id or item.id or f"call_{n}", item.name or "", argument_text(item.arguments)
        )
        for n, item in enumerate(items)
    ]
    whole = all(item.status in (None, "completed") for item in items)
    return Turn(calls, cut_off=response.status != "completed" or not whole)


def write(answers: Sequence[Answer]) -> list[dict[str, Any]]:
    return [
        {"type": "function_call_output", "call_id": call.id, "output": content.decode()}
        for call, content, _ in answers
    ]
