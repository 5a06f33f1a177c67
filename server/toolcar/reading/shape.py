"""What a schema expects at one place, with its references and `allOf` seen through."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

import jsonschema_rs

from toolcar.core.codes import ErrorCode
from toolcar.core.references import Pointer
from toolcar.core.schema import ERROR_CODE, HIDDEN
from toolcar.reading.document import Document
from toolcar.reading.names import Names

TYPE_OF: dict[type, str] = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    list: "array",
    dict: "object",
    type(None): "null",
}
ANY_TYPE = frozenset(TYPE_OF.values())
ON_OTHER_KEYS = ("additionalProperties", "patternProperties", "unevaluatedProperties")
_UNIONS = ("anyOf", "oneOf")


class Shapes:
    """The shapes of one document, each made once and only when it is needed."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self._made: dict[tuple[frozenset[Pointer], frozenset[Pointer]], Shape] = {}
        self._types: dict[Pointer, frozenset[str]] = {}
        self._tests: dict[str, Callable[[Any], bool]] = {}

    def of(self, pointers: Iterable[Pointer], decided: frozenset[Pointer] = frozenset()) -> Shape:
        parts = self.document.closure(pointers, "$ref", "allOf")
        key = frozenset(parts), decided
        return self._made.get(key) or self._made.setdefault(key, Shape(self, parts, decided))

    def matches(self, pattern: str, text: str) -> bool:
        if pattern not in self._tests:
            self._tests[pattern] = self.document.compile({"pattern": pattern}).is_valid
        return self._tests[pattern](text)

    def types(self, pointer: Pointer, above: tuple[Pointer, ...] = ()) -> frozenset[str]:
        """The types that a subschema may admit. "number" stands for floats, and adds "integer"."""
        if pointer in above:
            return ANY_TYPE
        if pointer not in self._types:
            self._types[pointer] = self._find_types(pointer, (*above, pointer))
        return self._types[pointer]

    def _find_types(self, pointer: Pointer, above: tuple[Pointer, ...]) -> frozenset[str]:
        schema = self.document[pointer]
        declared = schema.get("type", ANY_TYPE)
        limits = [{declared} if isinstance(declared, str) else set(declared)]
        if "enum" in schema or "const" in schema:
            options = schema.get("enum", [schema.get("const")])
            limits.append({TYPE_OF.get(type(option), "number") for option in options})
        limits = [limit | {"integer"} if "number" in limit else limit for limit in limits]
        limits += [set(self.types(p, above)) for p in self.document.below(pointer, "$ref", "allOf")]
        for keyword in _UNIONS:
            if branches := self.document.below(pointer, keyword):
                limits.append({name for branch in branches for name in self.types(branch, above)})
        return ANY_TYPE.intersection(*limits)


class Shape:
    """Subschemas that all apply to one value. `decided` holds the unions already chosen from."""

    def __init__(
        self, shapes: Shapes, parts: tuple[Pointer, ...], decided: frozenset[Pointer]
    ) -> None:
        self.parts = parts
        self._shapes = shapes
        self._decided = decided
        self._document = shapes.document
        self._schemas = {part: self._document[part] for part in parts}
        self._children: dict[object, Shape] = {}
        self._tests: dict[tuple[str, int], Callable[[Any], bool]] = {}

    def all(self, keyword: str) -> list[Any]:
        """The keyword's value in each part that has it."""
        return [schema[keyword] for schema in self._schemas.values() if keyword in schema]

    def broken(self, keywords: Iterable[str], value: Any) -> Iterable[tuple[str, Any]]:
        """Those of the self-contained keywords that the value breaks, with their settings."""
        for index, schema in enumerate(self._schemas.values()):
            for keyword in filter(schema.__contains__, keywords):
                if (keyword, index) not in self._tests:
                    validator = self._document.compile({keyword: schema[keyword]})
                    self._tests[keyword, index] = validator.is_valid
                if not self._tests[keyword, index](value):
                    yield keyword, schema[keyword]

    @cached_property
    def validator(self) -> jsonschema_rs.Validator:
        return self._document.validator_of(self.parts)

    @cached_property
    def types(self) -> frozenset[str]:
        return ANY_TYPE.intersection(*map(self._shapes.types, self.parts))

    @cached_property
    def code(self) -> ErrorCode | None:
        return next((ErrorCode[name] for name in self.all(ERROR_CODE)), None)

    @cached_property
    def options(self) -> list[Any]:
        """The values of its `const` or `enum`, if it has one."""
        return self.all("const") or next(iter(self.all("enum")), [])

    @cached_property
    def option_names(self) -> Names:
        return Names(option for option in self.options if isinstance(option, str))

    @cached_property
    def branches(self) -> list[Shape]:
        """This shape as narrowed by each branch of its first undecided union."""
        for part in self.parts:
            for keyword in _UNIONS:
                union = (*part, keyword)
                if keyword in self._schemas[part] and union not in self._decided:
                    return [
                        self._shapes.of((branch, *self.parts), self._decided | {union})
                        for branch in self._document.below(part, keyword)
                    ]
        return []

    @cached_property
    def alternatives(self) -> list[Shape]:
        """The branches other than null. `X | None` has one, and so is no real union."""
        return [branch for branch in self.branches if branch.types - {"null"}]

    @cached_property
    def tag(self) -> str | None:
        """The field that tells the alternatives of a discriminated union apart."""
        for name in self.alternatives[0].fields if self.alternatives else ():
            tags = [branch.member(name).options for branch in self.alternatives]
            options = [repr(option) for own in tags for option in own]
            if all(tags) and len(set(options)) == len(options):
                return name
        return None

    def given(self, value: Any) -> Shape:
        """This shape with the conditional subschemas that the value brings into force."""
        if not self._conditional:
            return self
        extra: list[Pointer] = []
        for part, schema in self._conditional:
            if "if" in schema:
                holds = self._child([(*part, "if")]).validator.is_valid(value)
                extra += self._document.below(part, "then" if holds else "else")
            if isinstance(value, dict):
                dependent = self._document.below(part, "dependentSchemas")
                extra += [pointer for pointer in dependent if pointer[-1] in value]
        if all(pointer in self._schemas for pointer in extra):
            return self
        return self._shapes.of((*self.parts, *extra), self._decided).given(value)

    @cached_property
    def _conditional(self) -> list[tuple[Pointer, dict[str, Any]]]:
        return [(p, s) for p, s in self._schemas.items() if "if" in s or "dependentSchemas" in s]

    @cached_property
    def required(self) -> dict[str, None]:
        return dict.fromkeys(name for names in self.all("required") for name in names)

    @cached_property
    def fields(self) -> dict[str, Shape]:
        """The keys that the schema names. Any other key is data."""
        names = [name for properties in self.all("properties") for name in properties]
        return {name: self._member(name) for name in (*names, *self.required)}

    @cached_property
    def field_names(self) -> Names:
        return Names(self.fields)

    def field_meant_by(self, key: str) -> str | None:
        """The field that a key spells in another style, where other keys are only tolerated."""
        if key in self.fields or any(map(self.all, ON_OTHER_KEYS)):
            return None
        return self.field_names.respell(key)

    @cached_property
    def key(self) -> Shape:
        return self._child([p for part in self.parts for p in self._below(part, "propertyNames")])

    def member(self, key: str) -> Shape:
        return self.fields.get(key) or self._member(key)

    def hides(self, key: str) -> bool:
        if key in self.fields:
            return any(key in names for names in self.all(HIDDEN))
        return any(name.fullmatch(key) for name in self.hidden)

    @cached_property
    def hidden(self) -> list[re.Pattern[str]]:
        gap = r"[\W_]*+"
        return [
            re.compile(gap + "".join(c + gap for c in name if c.isalnum()), re.IGNORECASE)
            for names in self.all(HIDDEN)
            for name in names
        ]

    def item(self, index: int) -> Shape:
        index = min(index, self._prefix_length)
        if index not in self._children:
            self._children[index] = self._child(
                [p for part in self.parts for p in self._item_of(part, index)]
            )
        return self._children[index]

    @cached_property
    def _prefix_length(self) -> int:
        return max(map(len, self.all("prefixItems")), default=0)

    def _item_of(self, part: Pointer, index: int) -> list[Pointer]:
        return self._below(part, "prefixItems")[index : index + 1] or self._below(part, "items")

    def _member(self, key: str) -> Shape:
        found: list[Pointer] = []
        for part, schema in self._schemas.items():
            own: list[Pointer] = [
                (*part, "patternProperties", pattern)
                for pattern in schema.get("patternProperties", ())
                if self._shapes.matches(pattern, key)
            ]
            if key in schema.get("properties", ()):
                own.append((*part, "properties", key))
            if not own and "additionalProperties" in schema:
                own.append((*part, "additionalProperties"))
            found += own
        return self._child(found)

    def _below(self, part: Pointer, keyword: str) -> list[Pointer]:
        return self._document.below(part, keyword)

    def _child(self, pointers: list[Pointer]) -> Shape:
        key = tuple(pointers)
        return self._children.get(key) or self._children.setdefault(key, self._shapes.of(key))
