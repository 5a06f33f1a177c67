"""OpenAI's strict mode, which its two APIs share."""

import re
from contextlib import suppress
from typing import Any

from toolcar.core.schema import Schema
from toolcar.core.tool import Tool
from toolcar.providers.heading import heading
from toolcar.providers.schemas.references import depth
from toolcar.providers.schemas.simplify import simplify
from toolcar.providers.schemas.strict import STRING_FORMATS, NotStrict, closed
from toolcar.providers.schemas.walk import (
    DEFS,
    nodes,
    transform,
    types_of,
    values_of,
    without,
)

_BOUNDS = {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}
_ESCAPED = re.compile(r'["\x00-\x1f]')


def function(tool: Tool, strict: bool) -> dict[str, Any]:
    parameters, fits = simplify(tool.contract.input_schema), False
    if strict:
        with suppress(NotStrict):
            parameters, fits = strict_schema(parameters), True
    # Always sent: to the Responses API, no flag means "strict if possible".
    return {**heading(tool), "parameters": parameters, "strict": fits}


def strict_schema(simple: Schema) -> Schema:
    """The strict form of a simplified schema, or NotStrict."""
    definitions = simple.get("$defs", {})
    for node in nodes(simple):
        literals = (*node.get("properties", ()), *(values_of(node) or ()))
        if any(isinstance(each, str) and _ESCAPED.search(each) for each in literals):
            raise NotStrict("a key or enum value holds a double quote or a control character")
        for name, field in node.get("properties", {}).items():
            optional = name not in node.get("required", ()) and "default" not in field
            # As in a PATCH, where null clears a field: the model would have to clear or set it.
            if optional and _takes_null(field, definitions):
                raise NotStrict(f"null could not stand for leaving out `{name}`, which takes null")
    schema = closed(simple, _allows)
    schema = transform(schema, lambda node: _require_all(node, definitions))
    _check_size(schema)
    return schema


def _allows(keyword: str, value: Any) -> bool:
    if keyword == "format":
        return value in STRING_FORMATS
    if keyword == "pattern":
        # Lookaround and Unicode classes depend on the regex engine, and a refusal fails all tools.
        return not any(mark in value for mark in ("(?=", "(?!", "(?<", r"\p", r"\P"))
    return keyword in _BOUNDS or keyword in ("minItems", "maxItems")


def _takes_null(node: Schema, definitions: dict[str, Schema]) -> bool:
    if "$ref" in node:
        name = node["$ref"].removeprefix(DEFS)
        return _takes_null(definitions.get(name, {}), without(definitions, name))
    if (values := values_of(node)) is not None:
        return None in values
    branches = node.get("anyOf", []) + node.get("oneOf", [])
    return "null" in types_of(node) or any(_takes_null(b, definitions) for b in branches)


def _require_all(node: Schema, definitions: dict[str, Schema]) -> Schema:
    if "properties" not in node:
        return node
    required = node.get("required", ())
    properties = {
        name: field if name in required or _takes_null(field, definitions) else _nullable(field)
        for name, field in node["properties"].items()
    }
    return {**node, "properties": properties, "required": list(properties)}


def _nullable(node: Schema) -> Schema:
    if "anyOf" in node:
        return {**node, "anyOf": [*node["anyOf"], {"type": "null"}]}
    if node.keys() & {"$ref", "const", "enum", "properties"}:
        outside = {"description": node["description"]} if "description" in node else {}
        return {"anyOf": [without(node, "description"), {"type": "null"}], **outside}
    return {**node, "type": [*types_of(node), "null"]}


def _check_size(schema: Schema) -> None:
    names = [name for node in nodes(schema) for name in node.get("properties", ())]
    enums = [[str(value) for value in values_of(node) or ()] for node in nodes(schema)]
    text = [*names, *schema.get("$defs", ()), *(value for enum in enums for value in enum)]
    long_enums = [len("".join(enum)) for enum in enums if len(enum) > 250]
    for size, limit, unit in (
        (len(names), 5000, "properties"),
        (depth(schema), 10, "levels of nesting"),
        (sum(map(len, enums)), 1000, "enum values"),
        (len("".join(text)), 120_000, "characters of names and enum values"),
        (max(long_enums, default=0), 15_000, "characters in one enum"),
    ):
        if size > limit:
            raise NotStrict(f"it has more than {limit:,} {unit}")
