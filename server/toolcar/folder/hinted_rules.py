"""Finds the constraints in a handler's type hints that its contract does not enforce."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

from toolcar.core.references import IN_PLACE, References
from toolcar.core.schema import MAP_KEY, PROTO_NUMBER, PROTO_TYPE, WORDED_RULES, Schema

# The steps through the schema, Pydantic's name for the rule, and its number if it has one.
HintedRule = tuple[tuple[str, ...], str, float | None]

# Any of these may imply a hint's rule, so a field that has one gets the benefit of the doubt.
_OPAQUE = {WORDED_RULES, "enum", "const", "not", "prefixItems", *IN_PLACE}
_BOUNDS = {"gt": "exclusiveMinimum", "ge": "minimum", "lt": "exclusiveMaximum", "le": "maximum"}
_SIZES = ("Length", "Items", "Properties")
_SIZE_OPTIONS = {"array": "repeated.{}_items", "object": "map.{}_pairs"}
_ITEM_OPTIONS = {
    "items": "repeated.items.",
    "propertyNames": "map.keys.",
    "additionalProperties": "map.values.",
}


def unenforced(rules: Iterable[HintedRule], schema: Schema) -> Iterator[str]:
    references = References(schema)
    for path, rule, number in rules:
        nodes = _along(path, schema, references)
        if not nodes or _holds(rule, number, nodes[-1]):
            continue
        is_imported = PROTO_NUMBER not in nodes[0]
        # A message's rule may speak for one of its fields.
        if any(f"this.{path[1]}" in text for text in schema.get(WORDED_RULES, ())):
            continue
        if any(map(_is_opaque, nodes)) or (is_imported and schema.keys() & IN_PLACE):
            continue
        if not is_imported:
            option = _option(rule, number, nodes[-1], path[-1])
            remedy = f"Set `(buf.validate.field).{option}` in the .proto, or take the request as"
            remedy += " one Pydantic model"
        else:
            remedy = "Put the rule in `input_schema`, or remove it"
        written = rule if number is None else f"{rule}={number}"
        yield f"`{written}` in the type hint of `{path[1]}` would not be checked. {remedy}."


def _along(path: tuple[str, ...], schema: Schema, references: References) -> list[Schema]:
    """The schemas from a field down to the value. Empty if the contract has no such value."""
    nodes: list[Schema] = []
    node: Any = schema
    steps = iter(path)
    for step in steps:
        if step == "properties":
            node = node.get(step, {}).get(next(steps))
        elif step == "propertyNames" and MAP_KEY in node:
            node = node.get(step, node[MAP_KEY])
        else:
            node = node.get(step)
        if not isinstance(node, dict):
            return []
        nodes.append(node := references.resolve(node) | {k: node[k] for k in node if k != "$ref"})
    return nodes


def _is_opaque(node: Schema) -> bool:
    # The pattern of bytes, or the format of a Timestamp, is its type and no rule.
    has_form = node.get(PROTO_TYPE, "string") == "string" and node.keys() & {"pattern", "format"}
    return bool(has_form or node.keys() & _OPAQUE)


def _holds(rule: str, number: float | None, node: Schema) -> bool:
    if rule == "multiple_of":
        return "multipleOf" in node
    if number is None:
        return _BOUNDS.get(rule) in node
    if rule == "min_length":
        return any(node.get(f"min{size}", 0) >= number for size in _SIZES)
    if rule == "max_length":
        return any(node.get(f"max{size}", math.inf) <= number for size in _SIZES)
    if rule not in _BOUNDS:
        return False
    # An upper bound is a lower one with its sign turned.
    sign, closed, opened = (1, "ge", "gt") if rule in ("ge", "gt") else (-1, "le", "lt")
    least, above = (sign * node.get(_BOUNDS[each], -sign * math.inf) for each in (closed, opened))
    if "integer" in node.get("type", ()):
        least = max(least, above + 1)
    number *= sign
    return bool(above >= number or least > number or (least == number and rule == closed))


def _option(rule: str, number: float | None, node: Schema, step: str) -> str:
    kind, value = node.get(PROTO_TYPE, "").lower(), "..." if number is None else number
    if rule in _BOUNDS:
        option = f"{kind}.{rule.replace('e', 'te')}"
    elif rule.endswith("_length"):
        option = _SIZE_OPTIONS.get(node.get("type", ""), kind + ".{}_len").format(rule[:3])
    elif rule in ("pattern", "Literal"):
        option = f"{kind}.{'in' if rule == 'Literal' else rule}"
    else:
        option, value = "cel", "..."
    return f"{'' if PROTO_NUMBER in node else _ITEM_OPTIONS.get(step, '')}{option} = {value}"
