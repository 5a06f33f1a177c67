"""Turns a request's JSON form into the Python values that a handler takes."""

import base64
import copy
import re
from collections.abc import Callable
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

from toolcar.core.references import References
from toolcar.core.schema import MAP_KEY, PROTO_TYPE, ZERO, Schema

# None where the JSON value is already the native one.
Converter = Callable[[Any], Any] | None

_SCALARS: dict[str, Converter] = {
    # A typed rpc's 64-bit integers, and its NaN and infinities, come as strings.
    **dict.fromkeys(["int64", "uint64", "sint64", "fixed64", "sfixed64"], int),
    **dict.fromkeys(["float", "double"], float),
    "bytes": lambda text: base64.b64decode(f"{text}==", altchars=b"-_"),
    "Timestamp": datetime.fromisoformat,
    "Duration": lambda text: timedelta(microseconds=round(Decimal(text[:-1]).scaleb(6))),
    "FieldMask": lambda text: re.findall(r"[^\s,]+", re.sub("([A-Z])", r"_\1", text).lower()),
}
_KEYS: dict[str, Callable[[str], Any]] = {"string": str, "boolean": "true".__eq__, "integer": int}


def native_converter(root: Schema, *, keep_unset: bool = True) -> Callable[[Any], Any]:
    """With `keep_unset`, a field that has presence and is not set is None."""
    references = References(root)
    shared: dict[str, Converter] = {}

    def converter(node: Schema) -> Converter:
        if reference := node.get("$ref"):
            if reference not in shared:
                # A recursive message meets this stand-in while it is being compiled.
                shared[reference] = lambda value: shared[reference](value)  # type: ignore[misc]
                shared[reference] = converter(references.resolve(node))
            return shared[reference]
        if "properties" in node:
            fields = node["properties"].items()
            return _message([(n, converter(f), f.get(ZERO)) for n, f in fields], keep_unset)
        if "items" in node:
            item = converter(node["items"])
            return item and (lambda values: list(map(item, values)))
        if MAP_KEY in node:
            key = _KEYS[node[MAP_KEY]["type"]]
            entry = converter(node["additionalProperties"]) or _same
            return lambda values: {key(name): entry(value) for name, value in values.items()}
        return _SCALARS.get(node.get(PROTO_TYPE, "enum"))

    return converter(root) or _same


def _message(fields: list[tuple[str, Converter, Any]], keep_unset: bool) -> Converter:
    converted = [(name, convert_field) for name, convert_field, _ in fields if convert_field]

    def convert(values: dict[str, Any]) -> dict[str, Any]:
        if len(values) == len(fields):  # Nothing is missing, so most fields can stay as they are.
            for name, convert_value in converted:
                values[name] = convert_value(values[name])
            return values
        native = {}
        for name, convert_field, zero in fields:
            value = values[name] if name in values else copy.copy(zero)
            if value is not None:
                native[name] = convert_field(value) if convert_field else value
            elif keep_unset or name in values:
                native[name] = None
        return native

    return convert


def _same(value: Any) -> Any:
    return value
