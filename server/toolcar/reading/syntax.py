"""The slow parser: turns text into JSON values, and remembers how each float was written."""

import json
import math
import re
from decimal import Decimal, InvalidOperation
from functools import cache
from typing import Any

from jiter import LosslessFloat

from toolcar.core.tool import ReadOptions
from toolcar.reading.lenient import CUT_OFF, Rewriter
from toolcar.reading.strict import HUGE_NUMBER, check_limits, refuse, too_deep

_SPACE = re.compile(r"[ \t\r\n]*")
_NOT_JSON = "The arguments must be one JSON object, with plain numbers and no other text."


class Parser:
    """The parser of one call, for its text and for any JSON text inside its strings."""

    def __init__(self, options: ReadOptions) -> None:
        self._options = options
        self._kinds: dict[str, None] = {}
        # By identity, so that values stay plain. Holding the float keeps its id from being reused.
        self._written: dict[int, tuple[float, str]] = {}
        # One very long number may be compared with many others.
        self._integer = cache(_exact_integer)
        self._decoder = json.JSONDecoder(
            object_pairs_hook=self._object,
            parse_float=self._float,
            # As an int, -0 would lose its sign on the way to a string field.
            parse_int=lambda text: self._float(text) if text == "-0" else int(text),
            parse_constant=lambda _: refuse(_NOT_JSON),
        )

    def parse(self, text: str) -> tuple[Any, list[str]]:
        """The one value that the text stands for and the kinds of repair it took, or Failure."""
        rewriter = Rewriter()
        self._kinds = rewriter.kinds
        value = self._only(self._values(rewriter.rewrite(text) if self._options.repair else text))
        check_limits(value, self._options.max_depth, shallow=not isinstance(value, dict | list))
        return value, list(self._kinds)

    def integer(self, number: float) -> int | None:
        """The integer that a parsed float was written as, if it was one."""
        return self._integer(self._written[id(number)][1])

    def unrounded(self, number: float) -> float | str:
        """A parsed float, or its text if it was written with more digits than it holds."""
        text = self._written[id(number)][1]
        return number if _decimal(text) == Decimal(repr(number)) else text

    def with_all_digits(self, value: Any) -> Any:
        """A parsed value, to be written as JSON with no number rounded."""
        if isinstance(value, dict):
            return {key: self.with_all_digits(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(self.with_all_digits, value))
        if isinstance(value, float) and isinstance(text := self.unrounded(value), str):
            return LosslessFloat(text.encode())
        return value

    def number(self, text: str) -> int | float:
        """The value of one JSON number, or Failure if it is too large."""
        try:
            return self._float(text) if text.strip("-0123456789") else int(text)
        except ValueError:
            refuse(HUGE_NUMBER)

    def same(self, a: Any, b: Any) -> bool:
        """Unlike `==`, this tells 1 from true, and numbers that are equal only as floats."""
        if a is b:
            return True
        if type(a) is not type(b):
            return False
        if isinstance(a, dict):
            return a.keys() == b.keys() and all(self.same(a[key], b[key]) for key in a)
        if isinstance(a, list):
            return len(a) == len(b) and all(map(self.same, a, b))
        return bool(a == b) and (not isinstance(a, float) or self.integer(a) == self.integer(b))

    def _values(self, text: str) -> list[Any]:
        values: list[Any] = []
        end = 0
        try:
            while (start := _skip_space(text, end)) < len(text):
                value, end = self._decoder.raw_decode(text, start)
                values.append(value)
        except json.JSONDecodeError as error:
            refuse(CUT_OFF if error.pos >= len(text.rstrip()) else _NOT_JSON)
        except ValueError:
            refuse(HUGE_NUMBER)
        except RecursionError:
            raise too_deep(self._options.max_depth) from None
        return values

    def _only(self, values: list[Any]) -> Any:
        if len(values) == 1:
            return values[0]
        if not (values and self._options.repair and isinstance(values[-1], dict)):
            refuse(_NOT_JSON)
        if values[0] == {} and values[1] != {}:
            self._kinds["empty_object_prefix"] = None
            return self._only(values[1:])
        if not (self._options.repeatable and all(self.same(values[0], v) for v in values)):
            refuse("The arguments hold several objects. Send one call for each.")
        self._kinds["repeated_object"] = None
        return values[0]

    def _object(self, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        result = dict(pairs)
        if len(result) < len(pairs):
            if not (self._options.repair and all(self.same(v, result[k]) for k, v in pairs)):
                refuse("A key is repeated in the arguments. Send each key once.")
            self._kinds["repeated_key"] = None
        return result

    def _float(self, text: str) -> float:
        number = float(text)
        if math.isinf(number):
            refuse(HUGE_NUMBER)
        self._written[id(number)] = number, text
        return number


def _decimal(text: str) -> Decimal | None:
    try:
        return Decimal(text)
    except InvalidOperation:  # The exponent has more digits than Decimal takes.
        return None


def _exact_integer(text: str) -> int | None:
    exact = _decimal(text)
    return int(exact) if exact is not None and exact == exact.to_integral_value() else None


def _skip_space(text: str, start: int) -> int:
    space = _SPACE.match(text, start)
    return space.end() if space else start
