"""Converts one Python value to the JSON form of a Protobuf type, if nothing is lost on the way."""

import base64
import math
import operator
import re
from collections.abc import Mapping
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from typing import Any
from uuid import UUID

from toolcar.core.schema import ENUM_NUMBERS, PROTO_TYPE, Schema
from toolcar.shaping.json_text import (
    TEXTUAL,
    BadResult,
    Shaper,
    duration_text,
    message_fields,
    plain,
)

_FLOAT_MAX = 3.4028235e38
_MAX_PLACES = 1000
_NOT_FINITE = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}
_DIGITS = re.compile(r"-?[0-9]{1,20}")
_DURATION = re.compile(r"-?[0-9]{1,11}(\.[0-9]{1,9})?s")
_UTC_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{1,9})?Z")


def scalar_shaper(node: Schema) -> Shaper:
    if ENUM_NUMBERS in node:
        return _enum(node[ENUM_NUMBERS])
    if "minimum" in node:
        return _integer(node["minimum"], node["maximum"])
    return _SHAPERS[node[PROTO_TYPE]]


def mismatch(value: Any, expected: str) -> BadResult:
    return BadResult(f"must be {expected}; this {type(value).__name__} is not")


def _string(value: Any) -> str:
    if type(value) is str:
        return value
    if isinstance(value, Enum):
        return value.value if isinstance(value.value, str) else value.name
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, Decimal):
        # JSON from a database may hold 1e999999999, which must not be spelt out.
        return f"{value:f}" if abs(value.adjusted()) < _MAX_PLACES else str(value)
    if isinstance(value, (str, UUID, *TEXTUAL)) or type(value) is int:
        return str(value)
    if isinstance(text := message_fields(value), str):
        return text
    raise mismatch(value, "a string")


def _integer(minimum: int, maximum: int) -> Shaper:
    def shape(value: Any) -> int:
        number = value if type(value) is int else _whole_number(value)
        if not minimum <= number <= maximum:
            raise BadResult(f"must be from {minimum} to {maximum}")
        return number

    return shape


def _whole_number(value: Any) -> int:
    if isinstance(value, str) and _DIGITS.fullmatch(value):
        return int(value)
    if isinstance(value, float | Decimal) and math.isfinite(value) and value == int(value):
        return int(value)
    if hasattr(value, "__index__") and not isinstance(value, bool):
        return operator.index(value)
    raise mismatch(value, "an integer")


def _double(value: Any) -> float | str:
    if type(value) is not float:
        numeric = hasattr(value, "__float__") and not isinstance(value, bool)
        if not numeric and value not in _NOT_FINITE.values():
            raise mismatch(value, "a number")
        value = float(value)
    return value if math.isfinite(value) else _NOT_FINITE[str(value)]


def _float(value: Any) -> float | str:
    number = _double(value)
    if isinstance(number, float) and abs(number) > _FLOAT_MAX:
        raise BadResult("is too large for a float; declare it as double")
    return number


def _bool(value: Any) -> bool:
    if value in ("true", "false"):  # a map's key in JSON
        return bool(value == "true")
    # SQLite and MySQL keep booleans as 0 and 1.
    if isinstance(value, float) or value not in (0, 1):
        raise mismatch(value, "a boolean")
    return bool(value)


def _bytes(value: Any) -> str:
    try:
        data = base64.b64decode(value, validate=True) if isinstance(value, str) else value
        return base64.b64encode(data).decode()
    except (TypeError, ValueError):
        raise mismatch(value, "bytes") from None


def _enum(numbers: Mapping[str, int]) -> Shaper:
    names: dict[Any, str] = {number: name for name, number in reversed(list(numbers.items()))}
    names |= {name: name for name in numbers}

    def shape(value: Any) -> str:
        for key in (value.name, value.value) if isinstance(value, Enum) else (value,):
            if isinstance(key, str | int) and not isinstance(key, bool) and key in names:
                return names[key]
        raise BadResult(f"must be one of: {', '.join(numbers)}")

    return shape


def _timestamp(value: Any) -> str:
    moment = value if isinstance(value, date) else message_fields(value)
    if isinstance(text := moment, str):
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            raise mismatch(value, "a datetime or an ISO 8601 time") from None
        if _UTC_TIMESTAMP.fullmatch(text):
            return text  # It may have nanoseconds, which a datetime would lose.
    if not isinstance(moment, date):
        raise mismatch(value, "a datetime")
    if not isinstance(moment, datetime):
        moment = datetime.combine(moment, time())
    if moment.tzinfo:
        moment = moment.astimezone(UTC).replace(tzinfo=None)
    return f"{moment.isoformat()}Z"


def _duration(value: Any) -> str:
    text = duration_text(value) if isinstance(value, timedelta) else message_fields(value)
    if not isinstance(text, str) or not _DURATION.fullmatch(text):
        raise mismatch(value, "a timedelta")
    return text


def _field_mask(value: Any) -> str:
    paths = value if isinstance(value, list | tuple) else _string(value).split(",")
    return ",".join(re.sub(r"_([a-z])", lambda m: m[1].upper(), _string(path)) for path in paths)


def _free(kind: type, expected: str) -> Shaper:
    def shape(value: Any) -> Any:
        if not isinstance(shaped := plain(value), kind):
            raise mismatch(value, expected)
        return shaped

    return shape


_SHAPERS: dict[str, Shaper] = {
    "string": _string,
    "double": _double,
    "float": _float,
    "bool": _bool,
    "bytes": _bytes,
    "Timestamp": _timestamp,
    "Duration": _duration,
    "FieldMask": _field_mask,
    "Struct": _free(dict, "a dict"),
    "Any": _free(dict, 'a dict with "@type"'),
    "ListValue": _free(list, "a list"),
    "Value": plain,
    "NullValue": _free(type(None), "None"),
}
