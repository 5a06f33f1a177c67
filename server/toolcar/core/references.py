"""Finds the subschemas of a JSON Schema, and what its references name. Nothing is ever fetched."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any
from urllib.parse import unquote, urljoin

from toolcar.core.schema import Schema

# The keys that lead from the root to a subschema.
Pointer = tuple[str | int, ...]

# The keywords whose subschemas may describe the very value that their parent does.
CONDITIONAL = ("then", "else", "dependentSchemas")
BRANCHES = ("allOf", "anyOf", "oneOf")
IN_PLACE = ("$ref", *BRANCHES, *CONDITIONAL)

_BY_NAME = {"properties", "patternProperties", "dependentSchemas", "$defs", "definitions"}
_DIRECT = {
    *(*BRANCHES, "not", "if", "then", "else"),
    *("items", "prefixItems", "contains", "unevaluatedItems"),
    *("additionalProperties", "propertyNames", "unevaluatedProperties"),
}


def children(schema: Schema) -> Iterator[tuple[Pointer, Any]]:
    """The subschemas directly inside one. Data, such as a default, is never taken for one."""
    for keyword, held in schema.items():
        if keyword in _BY_NAME and isinstance(held, dict):
            yield from (((keyword, name), child) for name, child in held.items())
        elif keyword in _DIRECT and isinstance(held, list):
            yield from (((keyword, index), child) for index, child in enumerate(held))
        elif keyword in _DIRECT:
            yield (keyword,), held


def subschemas(schema: Any, at: Pointer = ()) -> Iterator[tuple[Pointer, Schema]]:
    """A schema and all those inside it, parents first. The caller may edit each as it comes."""
    if isinstance(schema, dict):
        yield at, schema
        for steps, child in children(schema):
            yield from subschemas(child, at + steps)


class References:
    """The references within one schema: by pointer, by anchor or by a subschema's `$id`."""

    def __init__(self, root: Schema | bool) -> None:
        self._root = root

    def __getitem__(self, pointer: Pointer) -> Any:
        node: Any = self._root
        for step in pointer:
            node = node[step]
        return node

    def target(self, node: Schema) -> Pointer | None:
        """Where the `$ref` of one of the root's own nodes leads, if it stays in the schema."""
        uri, _, fragment = node["$ref"].partition("#")
        resource = _joined(self._resources.get(id(node), ""), uri)
        fragment = unquote(fragment)
        if not fragment.startswith("/"):
            return self._named.get((resource, fragment))
        try:
            pointer = self._named[resource, ""]
            for step in fragment.split("/")[1:]:
                key = step.replace("~1", "/").replace("~0", "~")
                pointer += (int(key) if isinstance(self[pointer], list) else key,)
            return pointer if isinstance(self[pointer], dict | bool) else None
        except (LookupError, TypeError, ValueError):
            return None

    def resolve(self, node: Schema) -> Schema:
        """What a node stands for, where a `$ref` has only annotations beside it."""
        target = self.target(node) if "$ref" in node else None
        return node if target is None else self[target]

    @cached_property
    def _resources(self) -> dict[int, str]:
        """For each node, by identity, the URI that its references are relative to."""
        resources: dict[int, str] = {}
        for _, node in subschemas(self._root):
            own = _joined(resources.get(id(node), ""), str(node.get("$id", "")).partition("#")[0])
            resources[id(node)] = own
            resources |= {id(child): own for _, child in children(node)}
        return resources

    @cached_property
    def _named(self) -> dict[tuple[str, str], Pointer]:
        """By URI and anchor. The first node under a URI is the one that has it as its `$id`."""
        named: dict[tuple[str, str], Pointer] = {("", ""): ()}
        for at, node in subschemas(self._root):
            for anchor in ("", node.get("$anchor", ""), node.get("$dynamicAnchor", "")):
                named.setdefault((self._resources[id(node)], anchor), at)
        return named


def _joined(base: str, uri: str) -> str:
    return urljoin(base, uri) if uri else base
