"""Which parts of a schema are schemas. A property named `title`, or a default, is not one."""

from collections.abc import Callable, Iterator
from typing import Any

from toolcar.core.references import BRANCHES
from toolcar.core.schema import Schema

DEFS = "#/$defs/"
DEFINITIONS = ("$defs", "definitions")

_BY_NAME = {"properties", "patternProperties", "dependentSchemas", *DEFINITIONS}
_LISTED = {"prefixItems", *BRANCHES}
# Here `true` and `false` are the usual spelling, and are left as they are.
_SWITCHES = {"additionalProperties", "unevaluatedProperties", "unevaluatedItems"}
_SINGLE = {"items", "contains", "propertyNames", "not", "if", "then", "else", "contentSchema"}
_TYPES = {
    type(None): "null",
    bool: "boolean",
    int: "integer",
    float: "number",
    str: "string",
    list: "array",
    dict: "object",
}


def as_object(node: Schema | bool) -> Schema:
    return node if isinstance(node, dict) else {} if node else {"not": {}}


def without(node: Schema, *keywords: str) -> Schema:
    return {key: value for key, value in node.items() if key not in keywords}


def types_of(node: Schema) -> list[str]:
    """The types that a node itself names, or else those of its listed values."""
    if "type" in node:
        return [node["type"]] if isinstance(node["type"], str) else list(node["type"])
    return list(dict.fromkeys(map(type_of_value, values_of(node) or ())))


def values_of(node: Schema) -> list[Any] | None:
    return [node["const"]] if "const" in node else node.get("enum")


def type_of_value(value: Any) -> str:
    return _TYPES.get(type(value), "number")


def fits_type(value: Any, node: Schema) -> bool:
    kinds, kind = types_of(node), type_of_value(value)
    if kind == "number" and value % 1 == 0:
        kind = "integer"
    return not kinds or kind in kinds or (kind == "integer" and "number" in kinds)


def map_children(node: Schema, rewrite: Callable[[Schema], Schema]) -> Schema:
    """Copy a node, with `rewrite` applied to the schemas directly below it."""
    result = dict(node)
    for key, value in node.items():
        if key in _BY_NAME:
            result[key] = {name: rewrite(as_object(child)) for name, child in value.items()}
        elif key in _LISTED:
            result[key] = [rewrite(as_object(child)) for child in value]
        elif key in _SINGLE or (key in _SWITCHES and isinstance(value, dict)):
            result[key] = rewrite(as_object(value))
    return result


def transform(node: Schema, rewrite: Callable[[Schema], Schema]) -> Schema:
    """Apply `rewrite` to a copy of every node, leaves first."""
    return rewrite(map_children(node, lambda child: transform(child, rewrite)))


def children(node: Schema) -> Iterator[Schema]:
    for key, value in node.items():
        if key in _BY_NAME:
            yield from map(as_object, value.values())
        elif key in _LISTED:
            yield from map(as_object, value)
        elif (key in _SINGLE or key in _SWITCHES) and isinstance(value, dict):
            yield value


def nodes(node: Schema) -> Iterator[Schema]:
    """A node and all below it. References are not followed."""
    yield node
    for child in children(node):
        yield from nodes(child)
