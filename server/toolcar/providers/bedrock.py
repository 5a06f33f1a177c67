"""Amazon Bedrock's Converse API."""

from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Raw, Struct

from toolcar.core.tool import Tool
from toolcar.providers.anthropic_strict import inputs
from toolcar.providers.heading import heading
from toolcar.providers.turn import NO_ARGUMENTS, Answer, Turn, TurnCall, argument_text, ended_early

EXPECTED = "a whole Converse response, with `output` and `stopReason`"


class _ToolUse(Struct, rename="camel"):
    tool_use_id: str
    name: str
    input: Raw = NO_ARGUMENTS
    type: str | None = None


class _Block(Struct, rename="camel"):
    tool_use: _ToolUse | None = None


class _Message(Struct):
    content: list[_Block]


class _Output(Struct):
    message: _Message | None = None


class _Body(Struct, rename="camel"):
    output: _Output
    stop_reason: str | None


def definitions(tools: Sequence[Tool], strict: bool) -> list[dict[str, Any]]:
    return [
        {
            "toolSpec": {
                **heading(tool),
                "inputSchema": {"json": schema},
                **({} if not_strict else {"strict": True}),
            }
        }
        for tool, (schema, not_strict) in zip(tools, inputs(tools, strict), strict=True)
    ]


def read(body: str) -> Turn:
    response = msgspec.json.decode(body, type=_Body)
    message = response.output.message
    calls = [
        TurnCall(use.tool_use_id, use.name, argument_text(use.input))
        for block in (message.content if message else ())
        if (use := block.tool_use) and use.type in (None, "tool_use")
    ]
    return Turn(calls, cut_off=ended_early(response.stop_reason, calls))


def write(answers: Sequence[Answer]) -> list[dict[str, Any]]:
    # Text, since a `json` block takes only objects. Not every model knows `status`.
    blocks = [
        {
            "toolResult": {
                "toolUseId": call.id,
                "content": [{"text": content.decode()}],
                **({"status": "error"} if is_error else {}),
            }
        }
        for call, content, is_error in answers
    ]
    return [{"role": "user", "content": blocks}]
