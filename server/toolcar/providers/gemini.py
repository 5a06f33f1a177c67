"""Google's generateContent API. The wire has camel case, and the Python SDK dumps snake case."""

from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Raw, Struct

from toolcar.core.tool import Tool
from toolcar.providers.gemini_schema import parameters
from toolcar.providers.heading import heading
from toolcar.providers.turn import NO_ARGUMENTS, Answer, Turn, TurnCall, argument_text

EXPECTED = "a whole generateContent response, or one of its candidates with `finishReason`"


class _Call(Struct):
    name: str
    id: str | None = None
    args: Raw = NO_ARGUMENTS


class _Part(Struct):
    functionCall: _Call | None = None
    function_call: _Call | None = None


class _Content(Struct):
    parts: list[_Part] | None = None


class _Candidate(Struct):
    content: _Content | None = None
    finishReason: str | None = None
    finish_reason: str | None = None


class _Body(_Candidate):
    candidates: list[_Candidate] | None = None
    promptFeedback: Struct | None = None
    prompt_feedback: Struct | None = None


def definitions(tools: Sequence[Tool], strict: bool) -> list[dict[str, Any]]:
    declarations = [
        {
            **heading(tool),
            "parametersJsonSchema": parameters(tool.contract.input_schema),
        }
        for tool in tools
    ]
    return [{"functionDeclarations": declarations}] if tools else []


def read(body: str) -> Turn:
    candidate = _first_candidate(msgspec.json.decode(body, type=_Body))
    calls = [
        TurnCall(call.id or "", call.name, argument_text(call.args))
        for part in (candidate.content and candidate.content.parts) or ()
        if (call := part.functionCall or part.function_call)
    ]
    return Turn(calls, cut_off=(candidate.finishReason or candidate.finish_reason) != "STOP")


def write(answers: Sequence[Answer]) -> list[dict[str, Any]]:
    parts = [
        {
            "functionResponse": {
                **({"id": call.id} if call.id else {}),
                "name": call.name,
                "response": _response(content, is_error),
            }
        }
        for call, content, is_error in answers
    ]
    return [{"role": "user", "parts": parts}]


def _first_candidate(body: _Body) -> _Candidate:
    if body.candidates:
        return body.candidates[0]
    if body.content and (body.finishReason or body.finish_reason):
        return body
    if body.promptFeedback or body.prompt_feedback:  # The prompt was blocked.
        return _Candidate()
    raise msgspec.ValidationError(
        "It has no `candidates`, and content alone does not say whether it was cut off"
    )


def _response(content: bytes, is_error: bool) -> object:
    # Gemini reads a `$ref` key in a response as the name of an attachment; in text it is safe.
    as_text = b'"$ref"' in content
    if is_error and content.startswith(b'{"error":') and not as_text:
        return Raw(content)
    return {"error" if is_error else "output": content.decode() if as_text else Raw(content)}
