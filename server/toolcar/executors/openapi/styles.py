"""Writes one value in one of OpenAPI's styles, so that it stays that one value."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import quote

import jiter

from toolcar.contracts.openapi.plans import Style
from toolcar.core.schema import MAX_EXACT_INTEGER

_DELIMITERS = {"spaceDelimited": " ", "pipeDelimited": "|"}
# Even with `allowReserved`, whatever could end a value or change its meaning is escaped.
_HARMLESS = ":/?@!$'()*"
_NOT_ASCII = re.compile("[^ -~]+")


class Unwritable(Exception):
    """A value has no form in its style that could not be taken for another."""


def text_of(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, float) and value.is_integer() and abs(value) <= MAX_EXACT_INTEGER:
        value = int(value)  # JSON Schema takes 7.0 for an integer; servers do not.
    return "" if value is None else jiter.to_json(value).decode()


def escape(value: Any) -> str:
    return quote(text_of(value), safe="")


def in_path(name: str, value: Any, style: Style) -> str:
    if style.name == "json":
        return escape(jiter.to_json(value).decode())
    if style.name == "matrix":
        pairs = in_query(name, value, style._replace(name="form", allow_reserved=False))
        return "".join(f";{key}={text}" if text else f";{key}" for key, text in pairs)
    if style.name == "label":
        return "." + _joined(value, style.explode, escape, "." if style.explode else ",")
    return _joined(value, style.explode, escape, ",")


def in_header(value: Any, style: Style) -> str:
    if style.name == "json":
        return _NOT_ASCII.sub(lambda run: json.dumps(run[0])[1:-1], jiter.to_json(value).decode())
    text = _joined(value, style.explode, text_of, ",")
    if not text.isprintable():
        raise Unwritable("must not hold a line break or another control character")
    return text


def in_query(name: str, value: Any, style: Style) -> list[tuple[str, str]]:
    """The escaped keys and values for a query or a form."""

    def write(item: Any) -> str:
        return quote(text_of(item), safe=_HARMLESS if style.allow_reserved else "")

    if style.name == "json":
        return [(escape(name), escape(jiter.to_json(value).decode()))]
    if style.name == "deepObject":
        return [(escape(key), write(item)) for key, item in _deep(name, value)]
    if style.explode and isinstance(value, list):
        return [(escape(name), write(item)) for item in value if item is not None]
    if style.explode and isinstance(value, dict):
        return [pair for key, item in value.items() for pair in _member(key, item, style)]
    if value in ([], {}):
        return []
    delimiter = quote(_DELIMITERS[style.name]) if style.name in _DELIMITERS else ","
    return [(escape(name), _joined(value, False, write, delimiter))]


def _member(key: str, value: Any, style: Style) -> list[tuple[str, str]]:
    if value is None:
        return []
    return in_query(key, value, Style("json") if isinstance(value, dict) else style)


def _joined(value: Any, explode: bool, write: Callable[[Any], str], delimiter: str) -> str:
    if isinstance(value, dict):
        pairs = [(write(key), write(item)) for key, item in value.items() if item is not None]
        parts = ["=".join(p) for p in pairs] if explode else [each for p in pairs for each in p]
    elif isinstance(value, list):
        parts = [write(item) for item in value if item is not None]
    else:
        return write(value)
    if any(delimiter in part for part in parts):
        raise Unwritable("must not have an item that holds the character which separates them")
    return delimiter.join(parts)


def _deep(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if "[" in str(key) or "]" in str(key):
                raise Unwritable("must not have a key that holds a square bracket")
            yield from _deep(f"{name}[{key}]", item)
    elif value is not None:
        yield name, value
