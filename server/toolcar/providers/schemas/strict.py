"""What the providers' strict modes have in common: every value typed, every object closed."""

from collections.abc import Callable, Iterator
from typing import Any

from toolcar.core.references import BRANCHES
from toolcar.core.schema import Schema
from toolcar.providers.schemas.prose import into_description
from toolcar.providers.schemas.walk import (
    fits_type,
    map_children,
    types_of,
    values_of,
    without,
)

STRING_FORMATS = {
    "date-time",
    "time",
    "date",
    "duration",
    "email",
    "hostname",
    "ipv4",
    "ipv6",
    "uuid",
}

_COMMON = ("type", "description", "enum", "const", "anyOf", "$ref", "$defs")
_OF_TYPE = {"object": ("properties", "required", "additionalProperties"), "array": ("items",)}


class NotStrict(Exception):
    """Strict mode would keep the model from making some valid call. The text says why."""


def closed(simple: Schema, allows: Callable[[str, Any], bool]) -> Schema:
    """Rewrite a simplified schema with the common keywords and those that a provider `allows`."""

    def visit(node: Schema) -> Schema:
        is_root, node = node is simple, _typed(node)
        kinds = types_of(node)
        if "object" in kinds:
            node = _closed_object(node, is_root=is_root)
        if "array" in kinds and (not node.get("items") or "prefixItems" in node):
            raise NotStrict("it takes a tuple, or a list of anything")
        kept = _COMMON + sum((_OF_TYPE.get(kind, ()) for kind in kinds), ())
        refused = [key for key, value in node.items() if key not in kept and not allows(key, value)]
        return map_children(isolate_reference(into_description(node, refused)), visit)

    return visit(simple)


def isolate_reference(node: Schema) -> Schema:
    """Providers want `$ref` alone on its node."""
    if "$ref" not in node or len(node) == 1:
        return node
    rules = without(node, "$ref", "description")
    return without(into_description(node, rules), "$ref") | {"anyOf": [{"$ref": node["$ref"]}]}


def contradicts_itself(node: Schema) -> bool:
    """Whether a node lists a value that is not of its type."""
    return not all(fits_type(value, node) for value in values_of(node) or ())


def _typed(node: Schema) -> Schema:
    if "allOf" in node:
        raise NotStrict("it has an allOf whose parts cannot be merged")
    if any(isinstance(value, dict | list) for value in values_of(node) or ()):
        raise NotStrict("it has an enum of objects or lists")
    if contradicts_itself(node) or node.get("enum") == []:
        raise NotStrict("it has an enum whose values are not of its type")
    if "$ref" in node:
        return node
    if kinds := types_of(node):
        if not set(_keys_named(node)) <= node.get("properties", {}).keys():
            raise NotStrict("it has a rule about a key that is not among the properties")
        return into_description(node, ["anyOf"]) | {"type": kinds if kinds[1:] else kinds[0]}
    if "anyOf" in node:
        return node
    if "oneOf" in node:
        return without(node, "oneOf") | {"anyOf": node["oneOf"]}
    raise NotStrict("it takes a value of any type")


def _closed_object(node: Schema, *, is_root: bool) -> Schema:
    # An object that declares its keys and is silent about others loses nothing a model could know.
    others = node.get("additionalProperties", not (is_root or node.get("properties")))
    if others is not False or "patternProperties" in node:
        raise NotStrict("it takes a map or a free-form object")
    return {**node, "properties": node.get("properties", {}), "additionalProperties": False}


def _keys_named(node: Schema) -> Iterator[str]:
    """The keys that the rules of this one value mention."""
    yield from node.get("properties", ())
    yield from node.get("required", ())
    if "$ref" in node:  # Not followed, so it may name any key.
        yield node["$ref"]
    branches = [branch for key in BRANCHES for branch in node.get(key, ())]
    branches += [node[key] for key in ("then", "else") if key in node]
    for branch in (*branches, *node.get("dependentSchemas", {}).values()):
        yield from _keys_named(branch)
