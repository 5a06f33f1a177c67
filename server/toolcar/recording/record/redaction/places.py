"""Walks a value beside its schema, and replaces all that is not marked as safe."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from functools import cache, cached_property, lru_cache, partial
from typing import Any

from toolcar.core.schema import SAFE_TO_RECORD
from toolcar.reading.document import Document
from toolcar.reading.shape import TYPE_OF, Shape, Shapes
from toolcar.recording.record.redaction.scalars import Scalars

_REMEMBERED = 512
_RETRIES = 20
_Replacers = dict[type, Callable[[bytes, Any], Any]]


class Places:
    """The places of one schema, each prepared once and only when a value gets there."""

    def __init__(self, document: Document) -> None:
        self.of = cache(partial(Place, self))
        self._shapes = Shapes(document)
        self.root = self.of(self._shapes.of([()]), True, False)

    def key_of(self, shape: Shape, name: str) -> Shape:
        """The rules of one key in an object."""
        patterns = (pattern for table in shape.all("patternProperties") for pattern in table)
        pattern = next((p for p in patterns if self._shapes.matches(p, name)), None)
        return shape.key if pattern is None else _shape_of_pattern(pattern)


class Place:
    """Below a union whose branch is not `certain`, no mark is trusted. `distinct` values must
    not get equal stand-ins. A place is `safe` if one above it is marked.
    """

    def __init__(
        self, places: Places, shape: Shape, certain: bool, distinct: bool, safe: bool = False
    ) -> None:
        self._places = places
        self._shape = shape
        self._certain = certain
        self._distinct = distinct
        self._safe = certain and (safe or any(shape.all(SAFE_TO_RECORD)))
        self._varies = bool(shape.branches or shape.all("if") or shape.all("dependentSchemas"))
        # The values of a union of constants stand in for each other, as those of an enum do.
        self._options = [o for branch in shape.alternatives or [shape] for o in branch.options]
        self._fields: dict[str, Place] = {}

    def replace(self, key: bytes, value: Any) -> Any:
        return self._replacers[type(value)](key, value)

    def takes(self, value: Any) -> bool:
        return TYPE_OF.get(type(value)) in self._shape.types

    def member(self, name: str) -> Place:
        if name in self._shape.fields:
            self._fields[name] = self._below(self._shape.member(name))
            return self._fields[name]
        return self._below(self._shape.member(name))

    def _inspect(self, key: bytes, value: Any) -> Any:
        """For a place that is safe, or whose rules depend on the value."""
        kind = type(value)
        if self._safe:
            # A mark vouches for what belongs there, and not for a name that was sent as a count.
            if not self.takes(0 if kind is float else value):
                return self._unmarked.replace(key, value)
            if kind not in (dict, list):
                return value
        if self._varies and (narrower := self._narrow(value)) is not self:
            return narrower.replace(key, value)
        return self._by_kind[kind](key, value)

    def _object(self, key: bytes, value: dict[str, Any]) -> dict[str, Any]:
        result: dict[str, Any] = {}
        for name, member in value.items():
            place = self._fields.get(name)
            if place is None:
                place = self.member(name)
                if name not in self._fields and not self._keeps_keys:
                    name = self._name(key, name, result)
                    place = place._unmarked if self._safe else place
            result[name] = place._replacers[type(member)](key, member)
        return result

    def _name(self, key: bytes, name: str, taken: dict[str, Any]) -> str:
        """The stand-in of a key that is data."""
        place = self._places.of(self._places.key_of(self._shape, name), False, True)
        for n in itertools.count():
            # Once the short names have run out, a longer one is better than a lost member.
            stand_in: str = place.replace(key + bytes(min(n, _RETRIES)), name)
            stand_in += str(len(taken) + n) * (n > _RETRIES)
            if stand_in not in taken and not self._shape.field_names.respell(stand_in):
                break
        return stand_in

    def _list(self, key: bytes, items: list[Any]) -> list[Any]:
        unique = any(self._shape.all("uniqueItems"))
        if not (unique or self._shape.all("prefixItems")):
            replace = self._below(self._shape.item(0)).replace
            return [replace(key, item) for item in items]
        result = []
        # By each stand-in, the real item that has it.
        owners: dict[str, Any] = {}
        for index, item in enumerate(items):
            place = self._below(self._shape.item(index))
            stand_in = place.replace(key, item)
            for n in range(1, _RETRIES * unique):
                if owners.setdefault(repr(stand_in), item) == item:
                    break
                place = self._places.of(self._shape.item(index), self._certain, True, self._safe)
                stand_in = place.replace(key + bytes(n), item)
            result.append(stand_in)
        return result

    def _narrow(self, value: Any) -> Place:
        shape, certain = self._shape.given(value), self._certain
        if len(branches := shape.alternatives) == 1:
            shape = branches[0]
        elif branches and not (type(value) is not dict and value in self._options):
            valid = [branch for branch in branches if branch.validator.is_valid(value)]
            shape = valid[0] if valid else max(branches, key=lambda b: _likeness(b, value))
            certain &= len(valid) == 1
        return self._places.of(shape, certain or self._safe, self._distinct, self._safe)

    def _below(self, shape: Shape) -> Place:
        return self._places.of(shape, self._certain, self._distinct, self._safe)

    @cached_property
    def _unmarked(self) -> Place:
        return self._places.of(self._shape, False, self._distinct)

    @cached_property
    def _keeps_keys(self) -> bool:
        """Those of a safe map, and not the unknown keys of a safe object."""
        return self._safe and False not in self._shape.all("additionalProperties")

    @cached_property
    def _replacers(self) -> _Replacers:
        # Booleans stay: of two values, a stand-in that is always the same one hides neither.
        kept: _Replacers = dict.fromkeys((bool, type(None)), lambda key, value: value)
        if self._safe or self._varies:
            return dict.fromkeys(TYPE_OF, self._inspect) | kept
        return self._by_kind | kept

    @cached_property
    def _by_kind(self) -> _Replacers:
        scalars = Scalars(self._shape, self._options, distinct=self._distinct)
        number = lru_cache(_REMEMBERED)(scalars.number)
        return {
            str: scalars.string,
            int: number,
            float: number,
            dict: self._object,
            list: self._list,
        }


@lru_cache(maxsize=1024)
def _shape_of_pattern(pattern: str) -> Shape:
    return Shapes(Document({"pattern": pattern})).of([()])


def _likeness(branch: Shape, value: Any) -> tuple[bool, int]:
    """How likely it is that an invalid value was meant for this branch."""
    members = value.items() if isinstance(value, dict) else ()
    known = [(branch.fields[name], member) for name, member in members if name in branch.fields]
    # A tag that fits says more than any other field.
    score = sum(100 if member in field.options else 1 for field, member in known)
    return TYPE_OF[type(value)] in branch.types, score
