"""The Model Context Protocol's `tools/list` and `tools/call`."""

from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Raw, Struct

from toolcar.core.schema import Schema
from toolcar.core.tool import Tool
from toolcar.providers.heading import heading
from toolcar.providers.schemas.exact import exact
from toolcar.providers.schemas.references import gather
from toolcar.providers.schemas.walk import DEFS, types_of
from toolcar.providers.turn import NO_ARGUMENTS, Answer, Turn, TurnCall, argument_text

EXPECTED = "a `tools/call` request, or its `params`"

_HINTS = {"NO_SIDE_EFFECTS": "readOnlyHint", "IDEMPOTENT": "idempotentHint"}


class _Params(Struct):
    name: str
    arguments: Raw = NO_ARGUMENTS
    # Where other providers keep the arguments, which must not read as a call without any.
    input: Raw = NO_ARGUMENTS
    args: Raw = NO_ARGUMENTS


class _Request(Struct):
    method: str | None = None
    id: str | int | None = None
    params: _Params | None = None


def definitions(tools: Sequence[Tool], strict: bool) -> list[dict[str, Any]]:
    return [
        {
            **heading(tool),
            "inputSchema": exact(tool.contract.input_schema) | {"type": "object"},
            "outputSchema": _output_schema(exact(tool.contract.output_schema)),
            **_annotations(tool),
        }
        for tool in tools
    ]


def read(body: str) -> Turn:
    request = msgspec.json.decode(body, type=_Request)
    if request.method not in (None, "tools/call"):
        raise msgspec.ValidationError("It has another `method`")
    params = request.params or msgspec.json.decode(body, type=_Params)
    if not params.input == params.args == NO_ARGUMENTS:
        raise msgspec.ValidationError("Its arguments are not under `arguments`")
    call_id = "" if request.id is None else str(request.id)
    return Turn([TurnCall(call_id, params.name, argument_text(params.arguments))], cut_off=False)


def write(answers: Sequence[Answer]) -> list[dict[str, Any]]:
    return [
        {
            "resultType": "complete",
            "content": [{"type": "text", "text": content.decode()}],
            # An error does not fit the output schema, which clients check structured content by.
            **({} if is_error else {"structuredContent": _structured(content)}),
            "isError": is_error,
        }
        for _, content, is_error in answers
    ]


def _annotations(tool: Tool) -> dict[str, Any]:
    hint = _HINTS.get(tool.settings.idempotency_level)
    return {"annotations": {hint: True}} if hint else {}


def _structured(content: bytes) -> object:
    return Raw(content) if content.lstrip().startswith(b"{") else {"result": Raw(content)}


def _output_schema(schema: Schema) -> Schema:
    """The schema of what `_structured` gives: an object as it is, and all else under `result`."""
    root, shared = gather(schema)
    kinds = _kinds(root, shared, frozenset())
    if kinds == {"object"}:
        return schema | {"type": "object"}
    wrapped: Schema = {"properties": {"result": root}, "required": ["result"]}
    if "object" in kinds:
        wrapped = {"anyOf": [wrapped, root]}
    return {"type": "object", **wrapped, **({"$defs": shared} if shared else {})}


def _kinds(node: Schema, shared: dict[str, Schema], seen: frozenset[str]) -> set[str]:
    if kinds := types_of(node):
        return set(kinds)
    if "$ref" in node and node["$ref"] not in seen:
        return _kinds(shared[node["$ref"].removeprefix(DEFS)], shared, seen | {node["$ref"]})
    if branches := node.get("anyOf") or node.get("oneOf") or node.get("allOf"):
        return {kind for branch in branches for kind in _kinds(branch, shared, seen)}
    return {"object", "other"}
