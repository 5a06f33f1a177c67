"""Finds the values at certain places of a request, without visiting any other part of it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from toolcar.core.references import References
from toolcar.core.schema import MAP_KEY, Schema

Path = tuple[str | None, ...]


@dataclass(eq=False)
class _Place:
    schema: Schema
    wanted: bool
    # By field name. None stands for all items of a list or all values of a map.
    below: dict[str | None, "_Place"] = field(default_factory=dict)


class Search:
    def __init__(self, root: Schema, wanted: Callable[[Schema], bool]) -> None:
        references = References(root)
        places: dict[int, _Place] = {}

        def place_of(node: Schema) -> _Place:
            node = references.resolve(node)
            if id(node) not in places:
                place = places[id(node)] = _Place(node, wanted(node))
                place.below = {step: place_of(child) for step, child in _children(node)}
            return places[id(node)]

        self._root = place_of(root)
        leading = {place for place in places.values() if place.wanted}
        while more := {p for p in places.values() if leading & {*p.below.values()}} - leading:
            leading |= more
        for place in places.values():
            place.below = {step: child for step, child in place.below.items() if child in leading}

    def find(self, value: Any) -> Iterator[tuple[Schema, Path, list[Any]]]:
        """Yield each wanted place with all its values. The request need not be valid."""
        return _find(self._root, (), [value]) if self._root.wanted or self._root.below else iter(())

    def replace(self, value: Any, change: Callable[[Any], Any]) -> Any:
        """A copy, as far as is needed, in which each value at a wanted place is changed."""
        return _replace(self._root, value, change)


def _replace(place: _Place, value: Any, change: Callable[[Any], Any]) -> Any:
    if place.wanted:
        return change(value)
    each = place.below.get(None)
    if each and type(value) is list:
        return [_replace(each, item, change) for item in value]
    if place.below and type(value) is dict:
        return {
            key: _replace(child, item, change) if (child := place.below.get(key, each)) else item
            for key, item in value.items()
        }
    return value


def _find(place: _Place, path: Path, values: list[Any]) -> Iterator[tuple[Schema, Path, list[Any]]]:
    if place.wanted:
        yield place.schema, path, values
    for step, child in place.below.items():
        if step is not None:
            found = [value[step] for value in values if type(value) is dict and step in value]
        elif MAP_KEY in place.schema:
            found = [item for value in values if type(value) is dict for item in value.values()]
        else:
            found = [item for value in values if type(value) is list for item in value]
        if found:
            yield from _find(child, (*path, step), found)


def _children(node: Schema) -> Iterator[tuple[str | None, Schema]]:
    yield from node.get("properties", {}).items()
    if "items" in node or MAP_KEY in node:
        yield None, node.get("items") or node["additionalProperties"]
