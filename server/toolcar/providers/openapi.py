"""One OpenAPI 3.0 document, with a POST operation for each tool."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any
from urllib.parse import quote

import jsonschema_rs

from toolcar.core.schema import ONEOFS, Schema
from toolcar.core.tool import Tool
from toolcar.providers.heading import heading
from toolcar.providers.names import aliases
from toolcar.providers.schemas.exact import public
from toolcar.providers.schemas.prose import into_description
from toolcar.providers.schemas.references import gather
from toolcar.providers.schemas.walk import DEFS, map_children, nodes, types_of, without

_KEYWORDS = (
    *("type", "title", "description", "format", "default", "enum", "deprecated", "$ref"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("minLength", "maxLength", "pattern", "items", "minItems", "maxItems", "uniqueItems"),
    *("properties", "required", "additionalProperties", "minProperties", "maxProperties"),
    *("allOf", "anyOf", "oneOf", "not", "readOnly", "writeOnly", "example", "nullable"),
)
_COUNTS = [edge + what for edge in ("min", "max") for what in ("Length", "Items", "Properties")]
_NULL = {"type": "string", "nullable": True, "enum": [None]}


def definitions(tools: Sequence[Tool], strict: bool) -> dict[str, Any]:
    plain_names = aliases(tool.name for tool in tools)
    components: dict[str, Schema] = {}
    paths = {}
    for tool in tools:
        name = plain_names.get(tool.name, tool.name)
        takes = _content(tool.contract.input_schema, f"{name}.input.", components)
        returns = _content(tool.contract.output_schema, f"{name}.output.", components)
        operation = {
            **heading(tool, "operationId"),
            "requestBody": {"required": True, "content": takes},
            "responses": {"200": {"description": "The tool's result.", "content": returns}},
        }
        paths[f"/tools/{quote(tool.name, safe='')}"] = {"post": operation}
    return {
        "openapi": "3.0.3",
        "info": {"title": "Tools", "version": "1"},
        "paths": paths,
        **({"components": {"schemas": components}} if components else {}),
    }


def _content(schema: Schema, prefix: str, components: dict[str, Schema]) -> dict[str, Any]:
    root, shared = gather(schema)

    def visit(node: Schema) -> Schema:
        if "default" in node and not _takes_default(node, shared):
            node = into_description(node, ["default"])
        node = map_children(_keywords(node), visit)
        node = _bounds(_types(node))
        if "$ref" not in node:
            return node
        link = {"$ref": node.pop("$ref").replace(DEFS, f"#/components/schemas/{prefix}")}
        # In 3.0, whatever stands beside `$ref` is ignored.
        return _and(node, link) if node else link

    components.update({prefix + name: visit(body) for name, body in shared.items()})
    return {"application/json": {"schema": visit(root)}}


def _takes_default(node: Schema, shared: dict[str, Schema]) -> bool:
    """In 3.0, unlike JSON Schema, a default must be valid."""
    try:
        return jsonschema_rs.is_valid(
            {**node, "$defs": shared}, node["default"], validate_formats=True
        )
    except ValueError:
        return False


def _keywords(node: Schema) -> Schema:
    """Keep what 3.0 has, without letting a rule grow stricter for the loss of its neighbour."""
    pairs = [pair for group in node.get(ONEOFS, ()) for pair in combinations(group, 2)]
    node = without(public(node), "$comment", "discriminator")
    if pairs:
        node = _and(node, {"not": {"anyOf": [{"required": list(pair)} for pair in pairs]}})
    if "const" in node:
        node["enum"] = [node.pop("const")]
    if node.get("contentEncoding") == "base64":
        node = without(node, "contentEncoding") | {"format": "byte"}
    node |= {key: int(node[key]) for key in _COUNTS if key in node}
    if node.get("required") == []:
        del node["required"]
    refused = [key for key in node if key not in _KEYWORDS and not key.startswith("x-")]
    refused += ["items"] * ("prefixItems" in node) + ["enum"] * (node.get("enum") == [])
    refused += ["additionalProperties"] * ("patternProperties" in node)
    if "not" in node and not _is_exact(node["not"]):
        refused.append("not")
    if "oneOf" in node and not all(map(_is_exact, node["oneOf"])):
        node = _and(without(node, "oneOf"), {"anyOf": node["oneOf"]})
    return into_description(node, refused)


def _is_exact(node: Schema) -> bool:
    kept = {*_KEYWORDS, "const"} - {"$ref"}
    return all(key in kept or key.startswith("x-") for below in nodes(node) for key in below)


def _types(node: Schema) -> Schema:
    """In 3.0 a node has one type, null is a flag, and an array has `items`."""
    if "type" not in node:
        return node
    kinds = [kind for kind in types_of(node) if kind != "null"]
    null = {"nullable": True} if "null" in types_of(node) else {}
    if not kinds:
        return node | _NULL
    choices = [{"type": k, **null, **({"items": {}} if k == "array" else {})} for k in kinds]
    if len(choices) == 1:
        return choices[0] | without(node, "type")
    return _and(without(node, "type"), {"anyOf": choices})


def _bounds(node: Schema) -> Schema:
    """In 3.0 an exclusive bound is a flag on the plain one."""
    for plain, exclusive, tighter in (
        ("minimum", "exclusiveMinimum", max),
        ("maximum", "exclusiveMaximum", min),
    ):
        if exclusive in node:
            bound = tighter(node[key] for key in (exclusive, plain) if key in node)
            node = {**node, plain: bound, exclusive: bound == node[exclusive]}
    return node


def _and(node: Schema, rule: Schema) -> Schema:
    if "$ref" in rule or node.keys() & rule.keys():
        return {**node, "allOf": [*node.get("allOf", ()), rule]}
    return node | rule
