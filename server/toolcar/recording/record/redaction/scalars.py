"""Stand-ins for the strings and numbers at one place in a schema."""

import itertools
import math
from collections.abc import Iterable, Iterator
from typing import Any

import jsonschema_rs

from toolcar.contracts.proto import json_forms
from toolcar.core.schema import EXACT, PROTO_TYPE
from toolcar.reading.shape import Shape
from toolcar.recording.record.redaction import forms, patterns
from toolcar.recording.record.redaction.noise import noise, spell

# The rules that a stand-in does not keep by its length or its range alone.
_RULES = ("format", "pattern", "enum", "const", "multipleOf", "not")
# Numbers are drawn from this many nearest to zero, so that a replay asks for nothing enormous.
_WINDOW = 10_000
# Pydantic limits the digits of a Decimal without telling the schema, so it gets the fewest.
_DIGIT = 9
_DRAWS = 8
# Within a list of unique items or a map's keys, numbers must not collide.
_WIDE_WINDOW = 2**31


class Scalars:
    def __init__(self, shape: Shape, options: Iterable[Any], *, distinct: bool) -> None:
        """`options` are the values that the contract lists for this place."""
        self._options = list(dict.fromkeys(o for o in options if type(o) in (str, int, float)))
        self._tests = [
            jsonschema_rs.Draft202012Validator({rule: setting}, validate_formats=True).is_valid
            for rule in _RULES
            for setting in shape.all(rule)
            if "$ref" not in str(setting)
        ]
        self._formats, self._patterns = shape.all("format"), shape.all("pattern")
        self._forbidden = [
            option
            for rule in shape.all("not")
            if isinstance(rule, dict)
            for option in rule.get("enum", [rule.get("const")])
        ]
        self._misplaced = "array" in shape.types and "string" not in shape.types
        self._multiple = next(iter(shape.all("multipleOf")), None)
        self._is_decimal = any(shape.all(EXACT))
        self._window = _WIDE_WINDOW if distinct else _DIGIT if self._is_decimal else _WINDOW
        # A rule replaces the range of a field's type in its schema, but both hold.
        own = [json_forms.form(name) for name in shape.all(PROTO_TYPE) if "int" in name]
        self._bounds = [
            (bound, keyword.lower().endswith("minimum"), keyword.startswith("exclusive"))
            for keyword in ("minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum")
            for bound in (*shape.all(keyword), *(form[keyword] for form in own if keyword in form))
        ]
        self._free = not (self._tests or self._options)
        self._takes_any_text = self._free and not self._misplaced
        self._deals: dict[bytes, dict[Any, Any]] = {}

    def string(self, key: bytes, text: str) -> str:
        if self._takes_any_text and forms.is_plain(text):
            return spell(noise(key, text, len(text)))
        if text in self._options:
            return str(self._deal(key)[text])
        data = noise(key, text, len(text) + forms.EXTRA_NOISE)
        first = forms.maker_of_text(text)(text, data)
        if self._misplaced and first.isalpha():
            # One plain word would be mended into a list, which the real text was not.
            return f"{first[:-1]},"
        if self._free and len(first) == len(text):
            return first
        return str(self._first_alike(text, itertools.chain([first], self._texts(text, data))))

    def number(self, key: bytes, number: float) -> Any:
        if number in self._options:
            return self._deal(key)[number]
        if self._free:
            return self._draw(key, number)
        draws = (self._draw(key + bytes(n), number) for n in range(_DRAWS))
        forbidden = (option for option in self._forbidden if type(option) in (int, float))
        return self._first_alike(number, itertools.chain(draws, self._shuffled(key, forbidden)))

    def _first_alike(self, real: Any, candidates: Iterator[Any]) -> Any:
        """The first that breaks the same rules; if none does, the call's verdict will show it."""
        verdicts = [test(real) for test in self._tests]
        alike = []
        for candidate in itertools.chain([first := next(candidates)], candidates):
            if candidate not in self._options and verdicts == [t(candidate) for t in self._tests]:
                if type(real) is not str or len(candidate) == len(real):
                    return candidate
                alike.append(candidate)
        return alike[0] if alike else first

    def _texts(self, text: str, data: bytes) -> Iterator[str]:
        size = len(text)
        yield (plain := spell(data[:size]))
        for format in self._formats:
            yield forms.maker_of_format(format)(text, data)
        for variant in range(3):
            for pattern in self._patterns:
                yield patterns.matching(pattern, size, data, variant)
        if len(self._patterns) > 1:  # Such as a prefix, a suffix and something between them.
            ordered = sorted(self._patterns, key=lambda p: p.endswith("$") - p.startswith("^"))
            yield patterns.matching(".*".join(ordered), size, data)
        for rule in ("!", " ", "\n", "é"):  # To break a pattern or a format.
            yield (rule + plain[1:])[:size]
            yield (plain[:-1] + rule)[:size]
        yield "!" * size
        yield from self._shuffled(data, (text for text in self._forbidden if type(text) is str))

    def _draw(self, key: bytes, number: float) -> float:
        """A number on the same side of each bound, and whole if the real one is."""
        whole = number == int(number)
        chance = int.from_bytes(noise(key, str(int(number) if whole else number), 7))
        step = 1 if whole else None
        if self._multiple and _is_whole(number / self._multiple):
            step = self._multiple if _is_whole(self._multiple) or not whole else 1
        low, high = -math.inf, math.inf
        for bound, is_lower, exclusive in self._bounds:
            above = number > bound or (number == bound and is_lower != exclusive)
            if step:  # In steps from here on, and with both ends included.
                edge = bound if step == 1 else bound / step
                first_above = math.floor(edge) + 1 if is_lower == exclusive else math.ceil(edge)
                bound = first_above if above else first_above - 1
            low, high = (max(low, bound), high) if above else (low, min(high, bound))
        if high > 0:
            low = max(low, min(0, high - self._window))
            high = min(high, low + self._window)
        else:
            low = max(low, high - self._window)
        if step:
            return round((int(low) + chance % max(1, int(high - low) + 1)) * step, 10)
        drawn = low + (high - low) * (chance % 999_983 + 1) / 999_984
        # Few decimals suit more handlers, which may take it for money.
        plainest = math.floor(drawn) + (chance % 9 + 1) / 10 if self._is_decimal else drawn
        rounded = round(plainest, 2), round(drawn, 2)
        return next((n for n in rounded if low < n < high and not _is_whole(n)), drawn)

    def _deal(self, key: bytes) -> dict[Any, Any]:
        """Listed values stand in for each other, one to one and within their own type."""
        if key not in self._deals:
            self._deals[key] = {}
            for is_text in (True, False):
                options = [option for option in self._options if (type(option) is str) == is_text]
                self._deals[key] |= zip(sorted(options), self._shuffled(key, options), strict=True)
        return self._deals[key]

    @staticmethod
    def _shuffled(key: bytes, options: Iterable[Any]) -> list[Any]:
        return sorted(options, key=lambda option: noise(key, f"option {option}", 8))


def _is_whole(number: float) -> bool:
    return math.isfinite(number) and abs(number - round(number)) < 1e-9
