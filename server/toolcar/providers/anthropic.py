"""Anthropic's Messages API."""

from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Raw, Struct

from toolcar.core.tool import Tool
from toolcar.providers.anthropic_strict import inputs
from toolcar.providers.heading import heading
from toolcar.providers.turn import NO_ARGUMENTS, Answer, Turn, TurnCall, argument_text, ended_early

EXPECTED = "a whole message, with `content` and `stop_reason`"


class _Block(Struct):
    type: str
    id: str | None = None
    name: str | None = None
    input: Raw = NO_ARGUMENTS


class _Body(Struct):
    content: list[_Block]
    stop_reason: str | None


def definitions(tools: Sequence[Tool], strict: bool) -> list[dict[str, Any]]:
    return [
        {
            **heading(tool),
            "input_schema": schema,
            **({} if not_strict else {"strict": True}),
        }
        for tool, (schema, not_strict) in zip(tools, inputs(tools, strict), strict=True)
    ]


def read(body: str) -> Turn:
    message = msgspec.json.decode(body, type=_Body)
    calls = [
        TurnCall(block.id or f"call_{position}", block.name or "", argument_text(block.input))
        for position, block in enumerate(message.content)
        if block.type == "tool_use"
    ]
    return Turn(calls, cut_off=ended_early(message.stop_reason, calls))


def write(answers: Sequence[Answer]) -> list[dict[str, Any]]:
    blocks = [
        {
            "type": "tool_result",
            "tool_use_id": call.id,
            "content": content.decode(),
            **({"is_error": True} if is_error else {}),
        }
        for call, content, is_error in answers
    ]
    return [{"role": "user", "content": blocks}]
