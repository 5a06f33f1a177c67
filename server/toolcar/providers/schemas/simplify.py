"""A contract's schema for a model: few tokens, little indirection, and a plain object as root.

Every provider's dialect starts from this form.
"""

from toolcar.core.references import BRANCHES
from toolcar.core.schema import MAX_EXACT_INTEGER, ONEOFS, Schema
from toolcar.providers.schemas.merge import flatten, merge
from toolcar.providers.schemas.prose import into_description
from toolcar.providers.schemas.references import gather, reachable, uses
from toolcar.providers.schemas.walk import (
    DEFS,
    map_children,
    transform,
    types_of,
    without,
)

_NOISE = ("title", "$comment", "discriminator", "readOnly", "writeOnly", "xml", "externalDocs")
_FLOAT_MAX = 3.4028234663852886e38
# What only spells out a number's width.
_WIDTHS = {
    "minimum": (-(2**31), -(2**63), -MAX_EXACT_INTEGER, -_FLOAT_MAX),
    "maximum": (2**31 - 1, 2**32 - 1, 2**63 - 1, 2**64 - 1, MAX_EXACT_INTEGER, _FLOAT_MAX),
    "format": ("int32", "int64", "uint32", "uint64", "float", "double"),
}


def simplify(schema: Schema) -> Schema:
    root, definitions = gather(schema)
    counts = uses(root, *definitions.values())

    def inline(node: Schema) -> Schema:
        node = map_children(node, inline)
        # A cycle is entered from outside too, so what is used once cannot lead only to itself.
        if counts[name := node.get("$ref", "").removeprefix(DEFS)] == 1:
            node = merge(without(node, "$ref"), inline(definitions[name]))
        return flatten(_quiet(node))

    def rewrite(node: Schema) -> Schema:
        # Only after merging, which keeps one description of two.
        return transform(inline(node), lambda below: _with_items(into_description(below, [ONEOFS])))

    shared = {name: rewrite(body) for name, body in definitions.items() if counts[name] > 1}
    root = _plain_root(rewrite(root), shared, frozenset())
    if used := reachable(root, shared):
        root["$defs"] = {name: body for name, body in shared.items() if name in used}
    return root


def _quiet(node: Schema) -> Schema:
    return {
        key: value
        for key, value in node.items()
        if key not in _NOISE
        and value not in _WIDTHS.get(key, ())
        and (key == ONEOFS or not key.startswith("x-"))
    }


def _with_items(node: Schema) -> Schema:
    """OpenAI refuses an array without `items`, such as a tuple, even outside strict mode."""
    return {**node, "items": {}} if "array" in types_of(node) and "items" not in node else node


def _plain_root(node: Schema, shared: dict[str, Schema], seen: frozenset[str]) -> Schema:
    """Providers refuse alternatives at the root: offer all their properties, and say the rule."""
    while "$ref" in node:
        name = node["$ref"].removeprefix(DEFS)
        node = merge(without(node, "$ref"), {} if name in seen else shared[name])
        seen |= {name}
    branches = [_plain_root(b, shared, seen) for key in BRANCHES for b in node.get(key, ())]
    offered: dict[str, list[Schema]] = {}
    for branch in branches:
        for name, choice in branch["properties"].items():
            if choice not in offered.setdefault(name, []):
                offered[name].append(choice)
    properties = dict(node.get("properties", {}))
    for name, choices in offered.items():
        properties.setdefault(name, choices[0] if len(choices) == 1 else {"anyOf": choices})
    root = {"type": "object", **without(node, "type"), "properties": properties}
    if "properties" not in node and not offered:  # Free-form, which `properties: {}` is not.
        root.setdefault("additionalProperties", True)
    return into_description(root, [*BRANCHES, "not", "enum", "const"])
