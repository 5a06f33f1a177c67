"""The JSON Schema of Protobuf's scalar and well-known types."""

import base64
import struct
from collections.abc import Iterable
from typing import Any

from protobuf import (
    DescEnum,
    DescField,
    DescFieldValueList,
    DescFieldValueMap,
    DescMessage,
    ScalarType,
)

from toolcar.contracts.proto.descriptors import element_of
from toolcar.core.schema import ENUM_NUMBERS, FLOAT, PROTO_TYPE, Schema

_PACKAGE = "google.protobuf."


def _integers(minimum: int, maximum: int, *names: str) -> dict[str, Schema]:
    return {name: {"type": "integer", "minimum": minimum, "maximum": maximum} for name in names}


_FORMS: dict[str, Schema] = {
    "string": {"type": "string"},
    "bytes": {"type": "string", "contentEncoding": "base64"},
    "bool": {"type": "boolean"},
    "float": {"type": "number"},
    "double": {"type": "number", FLOAT: True},
    **_integers(-(2**31), 2**31 - 1, "int32", "sint32", "sfixed32"),
    **_integers(-(2**63), 2**63 - 1, "int64", "sint64", "sfixed64"),
    **_integers(0, 2**32 - 1, "uint32", "fixed32"),
    **_integers(0, 2**64 - 1, "uint64", "fixed64"),
    "Timestamp": {"type": "string", "format": "date-time"},
    "Duration": {"type": "string"},
    "FieldMask": {"type": "string"},
    "Struct": {"type": "object"},
    "Any": {"type": "object", "required": ["@type"]},
    "ListValue": {"type": "array"},
    "Value": {},
    "NullValue": {"type": "null"},
}
_WRAPPED = ("Double", "Float", "Int64", "UInt64", "Int32", "UInt32", "Bool", "String", "Bytes")
_WRAPPERS = {f"{name}Value": name.lower() for name in _WRAPPED}
_ZEROS = {"string": "", "boolean": False, "number": 0.0, "integer": 0}

# What a value must be, where its JSON type does not say it all.
EXPECTED = {
    "bytes": "base64",
    "float": "a number within the range of a 32-bit float",
    "Timestamp": "an RFC 3339 time, such as 2030-01-31T09:00:00Z",
    "Duration": "seconds followed by s, such as 1.5s",
    "FieldMask": "lowerCamelCase field paths, separated by commas",
    "Any": 'a message that the contract knows, named by "@type"',
}
# Only what the model is shown: the parser checks these with a better message.
PATTERNS = {
    "Duration": r"^-?[0-9]{1,11}(\.[0-9]{1,9})?s$",
    "bytes": r"^([\w+/-]{4})*([\w+/-]{2}(==)?|[\w+/-]{3}=?)?$".replace(r"\w", "A-Za-z0-9_"),
}


def form_name(element: Any) -> str | None:
    """The name of a type that has a JSON form of its own; None for ordinary messages and enums."""
    if isinstance(element, ScalarType):
        return element.name.lower()
    if not element.type_name.startswith(_PACKAGE):
        return None
    name: str = _WRAPPERS.get(element.name, element.name)
    return name if name in _FORMS else None


def is_ordinary_message(element: Any) -> bool:
    return isinstance(element, DescMessage) and form_name(element) is None


def form(name: str) -> Schema:
    return {**_FORMS[name], PROTO_TYPE: name}


def enum_form(enum: DescEnum, *, unspecified: bool = False) -> Schema:
    numbers = {value.name: value.number for value in enum.values}
    choices = [n for n in numbers if unspecified or numbers[n] or not n.endswith("UNSPECIFIED")]
    return {"type": "string", "enum": choices or list(numbers), ENUM_NUMBERS: numbers}


def keys_fit(key_form: Schema, keys: Iterable[Any]) -> bool:
    """Whether a map's keys are in range. protobuf-py would take any integer."""
    return "minimum" not in key_form or all(
        key_form["minimum"] <= int(key) <= key_form["maximum"] for key in keys
    )


def shortest_float(number: Any) -> Any:
    """A 32-bit float as it was written: 0.1, not 0.10000000149011612."""
    if isinstance(number, str):  # NaN or an infinity
        return number
    packed = struct.pack("f", number)
    candidates = (float(f"{number:.{digits}g}") for digits in range(6, 10))
    return next((each for each in candidates if struct.pack("f", each) == packed), number)


def zero_of(node: Schema) -> Any:
    """None unless it is a scalar. The names of well-known types start with a capital."""
    name = node.get(PROTO_TYPE, "")
    return zero(name) if name.islower() else None


def zero(name: str) -> Any:
    return _ZEROS[_FORMS[name]["type"]]


def is_implicit(field: DescField) -> bool:
    """Whether it has no presence: being unset and being zero are the same."""
    return field.presence.name == "IMPLICIT"


def unset_value(field: DescField) -> Any:
    """What a handler gets for a field that is not set; None for one that has presence."""
    if isinstance(field.value, DescFieldValueList):
        return []
    if isinstance(field.value, DescFieldValueMap):
        return {}
    element, default = element_of(field), getattr(field.value, "default_value", None)
    if default is None and not is_implicit(field):
        return None
    if isinstance(element, DescEnum):
        return next(value.name for value in element.values if value.number == (default or 0))
    if isinstance(default, bytes):
        return base64.b64encode(default).decode()
    return zero(str(form_name(element))) if default is None else default
