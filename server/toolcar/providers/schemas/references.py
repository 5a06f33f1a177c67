"""References in the one form that every provider knows: `#/$defs/Name`."""

import re
from collections import Counter
from functools import cache
from itertools import count

from toolcar.core.references import Pointer, References
from toolcar.core.schema import Schema
from toolcar.providers.schemas.walk import (
    DEFINITIONS,
    DEFS,
    as_object,
    children,
    map_children,
    nodes,
    without,
)

_ADDRESSING = (*DEFINITIONS, "$id", "$schema", "$anchor", "$dynamicAnchor", "$dynamicRef")


def gather(schema: Schema) -> tuple[Schema, dict[str, Schema]]:
    """Split a schema into its root and the definitions that it uses, under plain names."""
    references = References(schema)
    names: dict[Pointer | None, str] = {}
    taken: set[str] = set()
    pending: list[tuple[str, Schema]] = []

    def visit(original: Schema) -> Schema:
        node = map_children(without(original, *_ADDRESSING), visit)
        if (ref := node.get("$ref")) is not None:
            if (target := references.target(original)) not in names:
                stem = re.sub(r"[^A-Za-z0-9_.-]", "", ref.rpartition("/")[2]) or "Root"
                candidates = (f"{stem}{n if n > 1 else ''}" for n in count(1))
                names[target] = next(name for name in candidates if name not in taken)
                taken.add(names[target])
                # A reference that leads out of this schema allows anything.
                pending.append((names[target], as_object(target is None or references[target])))
            node["$ref"] = DEFS + names[target]
        return node

    root = visit(schema)
    # `visit` lengthens the list as it goes, so long chains need no deep recursion.
    definitions = {name: visit(body) for name, body in pending}
    # References that only lead to each other say nothing, and send their readers round for ever.
    links = {name: {"$ref": body["$ref"]} for name, body in definitions.items() if "$ref" in body}
    return root, definitions | {
        name: without(definitions[name], "$ref") for name in recursive(links)
    }


def uses(*schemas: Schema) -> Counter[str]:
    """How often these gathered schemas refer to each definition."""
    below = (node for schema in schemas for node in nodes(schema))
    return Counter(node["$ref"].removeprefix(DEFS) for node in below if "$ref" in node)


def reachable(start: Schema, definitions: dict[str, Schema]) -> set[str]:
    found: set[str] = set()
    pending = set(uses(start))
    while pending:
        found.add(name := pending.pop())
        pending |= uses(definitions[name]).keys() - found
    return found


def recursive(definitions: dict[str, Schema]) -> set[str]:
    """The definitions that lead to a cycle: those left once all dead ends are peeled off."""
    left = {name: set(uses(body)) for name, body in definitions.items()}
    while ends := [name for name, used in left.items() if used.isdisjoint(left)]:
        for name in ends:
            del left[name]
    return set(left)


def depth(schema: Schema) -> int:
    """How deeply objects and lists nest, through the definitions under `$defs`."""
    entered: set[str] = set()

    @cache
    def of_definition(name: str) -> int:
        if name in entered:  # Recursion adds nothing.
            return 0
        entered.add(name)
        return of(schema["$defs"][name])

    def of(node: Schema) -> int:
        if "$ref" in node:
            return of_definition(node["$ref"].removeprefix(DEFS))
        nests = "properties" in node or "items" in node
        return nests + max(map(of, children(node)), default=0)

    return of(without(schema, "$defs"))
