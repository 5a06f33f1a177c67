"""The formats by name."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Protocol, TypeVar

import msgspec

from toolcar.core.tool import Tool
from toolcar.providers import (
    anthropic,
    bedrock,
    gemini,
    json_schema,
    mcp,
    openai_chat,
    openai_responses,
    openapi,
)
from toolcar.providers.surrogates import read_despite_halves
from toolcar.providers.turn import Answer, FormatError, Turn

T = TypeVar("T")


class Exporter(Protocol):
    def definitions(self, tools: Sequence[Tool], strict: bool) -> Any: ...


class Provider(Exporter, Protocol):
    # What `read` takes, for the error when it is given something else.
    EXPECTED: str

    def read(self, body: str) -> Turn: ...

    def write(self, answers: Sequence[Answer]) -> list[dict[str, Any]]: ...


_PROVIDERS: dict[str, Provider] = {
    "openai": openai_chat,
    "openai-responses": openai_responses,
    "anthropic": anthropic,
    "gemini": gemini,
    "bedrock": bedrock,
    "mcp": mcp,
}
_EXPORTERS: dict[str, Exporter] = {**_PROVIDERS, "json-schema": json_schema, "openapi": openapi}
# These take any name, and so give the real one.
_UNALIASED = (json_schema, openapi)

FORMATS = tuple(_EXPORTERS)
TURN_FORMATS = tuple(_PROVIDERS)


def export(
    tools: Sequence[Tool], format: str, aliases: Mapping[str, str], *, strict: bool = True
) -> str:
    """Describe the tools as compact JSON. The same tools always give the same bytes."""
    exporter = _find(format, _EXPORTERS)
    if exporter not in _UNALIASED:
        tools = [replace(tool, name=aliases.get(tool.name, tool.name)) for tool in tools]
    return msgspec.json.encode(exporter.definitions(tools, strict)).decode()


def read_turn(format: str, response_json: str) -> Turn:
    """Find the calls that a response leaves to the application, or raise FormatError."""
    provider = _find(format, _PROVIDERS)
    try:
        return read_despite_halves(provider.read, response_json)
    except msgspec.DecodeError as error:
        # The structs have no enums or tags, so msgspec names only types and their own fields.
        problem = str(error)
    except (RecursionError, UnicodeError):
        problem = "It is nested too deeply, or is not valid Unicode"
    raise FormatError(f"The format `{format.lower()}` takes {provider.EXPECTED}. {problem}.")


def write_results(format: str, turn: Turn, results: Sequence[tuple[bytes, bool]]) -> str:
    """Turn each call's `(content, is_error)` into a JSON array of messages, ready to append."""
    provider = _find(format, _PROVIDERS)
    answers = [Answer(call, *result) for call, result in zip(turn.calls, results, strict=True)]
    return msgspec.json.encode(provider.write(answers) if answers else []).decode()


def _find(format: str, choices: Mapping[str, T]) -> T:
    if format.lower() not in choices:
        raise FormatError(f"The format must be one of: {', '.join(choices)}.")
    return choices[format.lower()]
