"""Shapes a result by a Protobuf output message. Undeclared fields are never even read."""

import re
from collections.abc import Callable, Iterable, Mapping
from datetime import date
from decimal import Decimal
from enum import Enum
from functools import partial
from types import AsyncGeneratorType, GeneratorType
from typing import Any
from uuid import UUID

from toolcar.core.references import References
from toolcar.core.schema import MAP_KEY, ONEOFS, ZERO, Schema
from toolcar.shaping.json_text import BadResult, Shaper, message_fields
from toolcar.shaping.scalars import mismatch, scalar_shaper

_SCALARS = (str, bytes, int, float, Decimal, date, UUID, Enum, type(None))
_REQUIRED, _ABSENT = object(), object()
_RECORD = "a dict or an object with the message's fields"
_SIGNS_OF_A_RECORD = ("keys", "model_fields_set", "ListFields", "to_binary")


def message_shaper(schema: Schema, *, fallback: bool = False) -> Shaper:
    """Compile a shaper. A `fallback` may leave fields out, but may not add any."""
    references = References(schema)
    shape = _Compiler(references, fallback).shaper(schema)
    if "properties" not in schema:  # a well-known type, such as Struct
        return shape
    fields = list(schema["properties"])
    if not fields:
        return shape if fallback else _nothing
    if len(fields) > 1:
        return shape
    (name,) = fields
    takes_dict = references.resolve(schema["properties"][name]).get("type", "object") == "object"

    def shape_one_field(result: Any) -> Any:
        if not _fields_of(result):
            return shape({name: result})
        if takes_dict and result and not _has_field(result, name):
            # It is probably the field's value, which would be lost without a word.
            raise BadResult(f'has no `{name}`; return {{"{name}": ...}}')
        return shape(result)

    return shape_one_field


def _nothing(result: Any) -> dict[str, Any]:
    if isinstance(result, GeneratorType | AsyncGeneratorType):
        raise BadResult("is a generator, which would never run; use `return` in place of `yield`")
    return {}


def _has_field(record: Any, name: str) -> bool:
    get = _fields_of(record)
    listed = record.keys() if hasattr(record, "keys") else dir(record)
    return name in listed or (get is not None and get(name) is not None)


def _fields_of(value: Any) -> Callable[[str], Any] | None:
    """How to get a field out of a value, or None if the value is not a record."""
    if isinstance(value, Mapping):
        return value.get
    if isinstance(value, _SCALARS):
        return None
    if (fields := message_fields(value)) is not value:
        return fields.get if isinstance(fields, dict) else None
    if hasattr(value, "model_fields_set"):
        declared = type(value).model_fields.items()
        aliases = {field.serialization_alias: name for name, field in declared}
        return lambda name: getattr(value, aliases.get(name, name), None)
    if hasattr(value, "keys") and hasattr(value, "__getitem__"):  # sqlite3.Row and the like
        return dict(value).get
    if hasattr(value, "_asdict"):  # A named tuple's `count` and `index` may be its methods.
        return dict(value._asdict()).get
    if isinstance(value, Iterable):
        return None
    return partial(_attribute, value)


def _attribute(value: Any, name: str) -> Any:
    if (item := getattr(value, name, _ABSENT)) is not _ABSENT:
        return item
    if isinstance(getattr(type(value), name, None), property):
        raise BadResult("is a property that raised AttributeError; correct it", name)
    return None


def _is_no_record(value: Any, names: Iterable[str]) -> bool:
    """Such as an exception, an HTTP response or a coroutine, which would pass for an empty one."""
    return not any(hasattr(value, name) for name in (*_SIGNS_OF_A_RECORD, *names))


class _Compiler:
    def __init__(self, references: References, fallback: bool) -> None:
        self._references = references
        self._fallback = fallback
        self._shared: dict[str, Shaper] = {}

    def shaper(self, node: Schema) -> Shaper:
        if reference := node.get("$ref"):
            if reference not in self._shared:
                # A recursive message meets this stand-in while it is being compiled.
                self._shared[reference] = lambda value: self._shared[reference](value)
                self._shared[reference] = self.shaper(self._references.resolve(node))
            return self._shared[reference]
        if "properties" in node:
            return self._message(node)
        if "items" in node:
            return partial(_list, self.shaper(node["items"]))
        if MAP_KEY in node:
            key = scalar_shaper(node[MAP_KEY])
            return partial(_map, key, self.shaper(node["additionalProperties"]))
        return scalar_shaper(node)

    def _message(self, node: Schema) -> Shaper:
        fallback, names = self._fallback, node["properties"]
        fields = [
            (
                name,
                _other_spelling(name, names),
                self.shaper(field),
                None if fallback else _when_missing(name, field, node),
            )
            for name, field in names.items()
        ]
        oneofs = node.get(ONEOFS, ())

        def shape(value: Any) -> dict[str, Any]:
            get = value.get if type(value) is dict else _fields_of(value)
            if get is None:
                raise mismatch(value, _RECORD)
            shaped, absent = {}, 0
            for name, camel, shape_field, missing in fields:
                if (item := get(name)) is not None:
                    try:
                        shaped[name] = shape_field(item)
                    except BadResult as error:
                        raise error.under(name) from None
                elif missing is _REQUIRED:
                    raise BadResult("is missing or None; return it, or mark it `optional`", name)
                elif camel and type(value) is dict and camel in value and name not in value:
                    raise BadResult(f"is missing, but `{camel}` is there; rename one of them", name)
                else:
                    absent += 1
                    if missing is not None:
                        shaped[name] = missing
            if absent and absent == len(names) and _is_no_record(value, names):
                raise mismatch(value, _RECORD)
            for group in oneofs:
                if len(shaped.keys() & group) > 1:
                    raise BadResult(f"may set only one of: {', '.join(group)}")
            if fallback and (unknown := value.keys() - names.keys()):
                raise BadResult("is not a field of the output message", min(unknown))
            return shaped

        return shape


def _other_spelling(name: str, names: Mapping[str, Any]) -> str | None:
    """In camel case, as in the JSON of an API that a handler passes on."""
    camel = re.sub(r"_([a-z0-9])", lambda match: match[1].upper(), name)
    return None if camel in names else camel


def _when_missing(name: str, field: Schema, message: Schema) -> Any:
    if "default" in field:
        return field["default"]
    if "items" in field or MAP_KEY in field:
        return field[ZERO]
    return _REQUIRED if name in message.get("required", ()) else None


def _list(shape_item: Shaper, value: Any) -> list[Any]:
    if isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable):
        raise mismatch(value, "a list")
    shaped = []
    try:
        for item in value:
            shaped.append(shape_item(item))
    except BadResult as error:
        raise error.under(len(shaped)) from None
    return shaped


def _map(shape_key: Shaper, shape_item: Shaper, value: Any) -> dict[Any, Any]:
    if not isinstance(value, Mapping):
        raise mismatch(value, "a dict")
    try:
        shaped = {shape_key(key): shape_item(item) for key, item in value.items()}
    except BadResult as error:
        raise error.under(None) from None
    # The length of HTTP headers counts a repeated name twice.
    if len(shaped) < len(value) and len(shaped) < len(set(value)):
        raise BadResult('has two spellings of one key, such as 1 and "1"')
    return shaped
