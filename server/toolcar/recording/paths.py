"""Field paths as recordings write them: `items[*].sku`, with nothing in them that is data."""

import re
from collections import deque
from collections.abc import Collection, Iterator
from typing import Any

from toolcar.core.failure import field_path
from toolcar.core.references import BRANCHES, CONDITIONAL, children, subschemas
from toolcar.core.schema import Schema

# Types that refer to each other can be unfolded into any number of paths.
_MOST_PATHS = 2000
_IN_PLACE = {*BRANCHES, *CONDITIONAL}
_BELOW_DATA = {"items", "prefixItems", "additionalProperties", "patternProperties"}
_STEP = re.compile(r"\[\*\]|[^.\[]+")


class Vocabulary:
    """The names that a schema has. Any other text in a path may be the caller's."""

    def __init__(self, schema: Schema) -> None:
        self.names = {
            name
            for _, node in subschemas(schema)
            for name in (*node.get("properties", ()), *node.get("required", ()))
        }
        # A name may hold a dot or a bracket, so the known ones are tried first.
        known = "|".join(map(re.escape, sorted(self.names, key=len, reverse=True))) or "(?!)"
        self._step = re.compile(rf"({known})(?![^.\[])|\[[^\]]*+\]?|[^.\[]++")

    def public(self, path: str) -> str:
        return field_path(found[1] for found in self._step.finditer(path))


def declared(schema: Schema) -> Iterator[tuple[str, Schema]]:
    """Each subschema with the path that it applies to, shallow ones first."""
    pending: deque[tuple[tuple[str | None, ...], Any, frozenset[str]]] = deque()
    pending.append(((), schema, frozenset()))
    for _ in range(_MOST_PATHS):
        if not pending:
            return
        steps, node, entered = pending.popleft()
        if not isinstance(node, dict):
            continue
        yield field_path(steps), node
        if (reference := node.get("$ref")) and reference not in entered:
            target = schema.get("$defs", {}).get(reference.removeprefix("#/$defs/"))
            pending.append((steps, target, entered | {reference}))
        for (keyword, *key), child in children(node):
            if keyword == "properties":
                pending.append(((*steps, str(key[0])), child, entered))
            elif keyword in _IN_PLACE:
                pending.append((steps, child, entered))
            elif keyword in _BELOW_DATA:
                pending.append(((*steps, None), child, entered))


def holds_stand_in(arguments: Any, path: str, safe: Collection[str]) -> bool:
    """Whether recorded arguments have, at or below this path, a value that was replaced."""

    def search(value: Any, at: str, steps: list[str]) -> bool:
        if at in safe or value is None or isinstance(value, bool):
            return False
        if not isinstance(value, dict | list):
            return not steps
        members = value.items() if isinstance(value, dict) else enumerate(value)
        return any(
            search(member, f"{at}[*]", steps[1:])
            if steps[:1] == ["[*]"] or isinstance(key, int)
            else steps[:1] in ([], [key]) and search(member, f"{at}.{key}".lstrip("."), steps[1:])
            for key, member in members
        )

    return search(arguments, "", _STEP.findall(path))
