"""The readings of a value that has the wrong type for its place."""

import re
from collections.abc import Iterator
from typing import Any

from toolcar.core.codes import ErrorCode
from toolcar.core.failure import Failure
from toolcar.reading.shape import TYPE_OF, Shape
from toolcar.reading.syntax import Parser

_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*+)(?:\.[0-9]++)?(?:[eE][+-]?[0-9]++)?")
_BOOLEANS = {"true": True, "false": False}
_LOOKS_ENCODED = re.compile(r"""[\s\ufeff]*+(?:```|~~~|["'\\]*+\s*+[\[{])""")
# A separator could mean several items, and these words could mean none.
_NOT_ONE_ITEM = re.compile(r"[,\uff0c\u3001\n]|\A\s*+(?:null|None)?\s*+\Z")


def decode(parser: Parser, text: str) -> tuple[Any, list[str]] | None:
    """The list or object that a string holds, encoded once or twice. Failure if it is broken."""
    value: Any = text
    kinds = ["json_in_string"]
    for _ in range(2):
        if isinstance(value, str) and _LOOKS_ENCODED.match(value):
            value, more = parser.parse(value)
            kinds += more
    return (value, kinds) if isinstance(value, dict | list) else None


def conversions(parser: Parser, shape: Shape, value: Any) -> Iterator[tuple[Any, list[str]]]:
    """Each value of an admitted type that this one can stand for, with the kinds of repair."""
    types = shape.types
    if type(value) is int and "string" in types:
        yield str(value), ["integer_for_string"]
    if not isinstance(value, str):
        return
    if "boolean" in types and value.lower() in _BOOLEANS:
        yield _BOOLEANS[value.lower()], ["boolean_in_string"]
    try:
        if "integer" in types and _NUMBER.fullmatch(value):
            yield parser.number(value), ["number_in_string"]
        if _LOOKS_ENCODED.match(value):
            decoded = decode(parser, value) if types & {"array", "object"} else None
            if decoded and TYPE_OF[type(decoded[0])] in types:
                yield decoded
        elif "array" in types and not _NOT_ONE_ITEM.search(value):
            # A list of lists would have to be guessed at.
            item = shape.item(0).types
            if "string" in item or "array" not in item:
                yield [value], ["string_for_list"]
    except Failure as failure:
        # Broken text in a field is that field's problem, and is reported with the others.
        if failure.code != ErrorCode.INVALID_JSON:
            raise
