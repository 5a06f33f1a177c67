"""The fast path's check of what validation lets through: 15.0 for an integer, oneof clashes,
and undeclared keys, which may be misspelt fields.

It is a second, skeletal schema in Draft 4, where no float is an integer, so it runs natively. It
merges the branches of unions, so it may also stop a value that the slow path then finds in order.
"""

from collections.abc import Callable, Iterable
from typing import Any

import jsonschema_rs

from toolcar.core.references import CONDITIONAL, IN_PLACE, Pointer
from toolcar.core.schema import ONEOFS, Schema
from toolcar.reading.shape import ANY_TYPE, ON_OTHER_KEYS, Shapes

_CONTAINERS = {"array", "object"}
_NUMBERS = {"integer", "number"}


def build_screen(shapes: Shapes) -> Callable[[Any], bool]:
    document = shapes.document
    numbers: dict[frozenset[Pointer], int] = {}
    pending: list[frozenset[Pointer]] = []

    def is_integral(pointer: Pointer) -> bool:
        parts = document.closure([pointer], *IN_PLACE)
        conditional = [below for part in parts for below in document.below(part, *CONDITIONAL)]
        return any(shapes.types(p) & _NUMBERS == {"integer"} for p in (pointer, *conditional))

    def refer(pointers: Iterable[Pointer]) -> Schema:
        group = frozenset(p for p in pointers if shapes.types(p) & _CONTAINERS or is_integral(p))
        if not group:
            return {}
        if group not in numbers:
            numbers[group] = len(pending)
            pending.append(group)
        return {"$ref": f"#/definitions/{numbers[group]}"}

    def skeleton(group: frozenset[Pointer]) -> Schema:
        parts = document.closure(group, *IN_PLACE)

        def below(*keywords: str) -> list[Pointer]:
            return [pointer for part in parts for pointer in document.below(part, *keywords)]

        others = below("additionalProperties", "patternProperties")
        named: dict[str | int, list[Pointer]] = {}
        for pointer in below("properties"):
            named.setdefault(pointer[-1], [*others]).append(pointer)
        oneofs = [names for part in parts for names in document[part].get(ONEOFS, ()) if names]
        node: Schema = {
            "properties": {name: ref for name, found in named.items() if (ref := refer(found))},
            "additionalProperties": refer(others),
            "items": refer(below("items", "prefixItems")),
        }
        if any(map(is_integral, group)):
            node["type"] = sorted(ANY_TYPE - {"number"})
        if oneofs:
            node["allOf"] = list(map(_at_most_one, oneofs))
        node = {keyword: setting for keyword, setting in node.items() if setting}
        if any(_tolerates_others(document[part]) for part in parts):
            properties = {name: {} for name in named} | node.get("properties", {})
            node |= {"properties": properties, "additionalProperties": False}
        return node

    root = refer([()])
    # `pending` grows while it is read.
    definitions = {str(number): skeleton(group) for number, group in enumerate(pending)}
    schema = {"allOf": [root], "definitions": definitions}
    return jsonschema_rs.Draft4Validator(schema, offline=True).is_valid


def _tolerates_others(schema: Schema) -> bool:
    return bool(schema.get("properties")) and not schema.keys() & ON_OTHER_KEYS


def _at_most_one(names: list[str]) -> Schema:
    present = [{"type": "object", "required": [name]} for name in names]
    return {"oneOf": [*present, {"not": {"anyOf": present}}]}
