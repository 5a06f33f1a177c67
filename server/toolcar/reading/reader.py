"""Reads one call's arguments: natively if they are well formed and valid, or else step by step."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

from toolcar.core.digits import has_rounded_fraction, may_be_rounded, may_overflow
from toolcar.core.failure import field_path
from toolcar.core.references import subschemas
from toolcar.core.schema import EXACT, Schema
from toolcar.core.tool import NotQuick, ReadOptions, Repair
from toolcar.reading.document import Document
from toolcar.reading.enforced import as_enforced
from toolcar.reading.problems import Place, Problem
from toolcar.reading.screen import build_screen
from toolcar.reading.shape import Shape, Shapes
from toolcar.reading.strict import check_limits, parse_strictly, too_deep
from toolcar.reading.syntax import Parser
from toolcar.reading.unpacking import unpack
from toolcar.reading.walk import Walk

# Past this many, repairs in list items are reported once for the list, as `items[*].count`.
_MAX_SINGLE_REPAIRS = 100


class Reading(NamedTuple):
    value: Any
    repairs: list[Repair]
    # The listing stops once it is past MAX_VIOLATIONS; the rest of `value` is then unchecked.
    problems: list[Problem]


class Reader:
    """Reads arguments for one JSON Schema (2020-12). An invalid schema raises SetupError."""

    def __init__(self, schema: Schema | bool, *, keeps_digits: bool = False) -> None:
        """With `keeps_digits`, a number that no float can hold is read as a LosslessFloat."""
        self._keeps_digits = keeps_digits
        self.document = Document(as_enforced(schema))
        self._is_valid = self.document.validator.is_valid
        self._shapes = Shapes(self.document)

    def read(self, text: str, options: ReadOptions) -> Reading:
        """Raise Failure if the text has no one reading as JSON, or nests too deep."""
        return self.read_with_json(text, options)[0]

    def read_with_json(self, text: str, options: ReadOptions) -> tuple[Reading, bytes]:
        """As `read`, with the value as compact JSON: checking the limits writes it anyway."""
        if parsed := parse_strictly(text, options.max_depth):
            value, written = parsed
            if self._in_order(value, text, written):
                return Reading(value, [], []), written
        if options.quick:
            raise NotQuick
        try:
            reading = self._read_slowly(text, options)
        except RecursionError:
            raise too_deep(options.max_depth) from None
        # JSON text in a string may have added levels.
        return reading, check_limits(reading.value, options.max_depth)

    def _in_order(self, value: Any, text: str, written: bytes) -> bool:
        if may_overflow(written) or (self._has_exact_numbers and may_be_rounded(text)):
            return False
        if self._keeps_digits and has_rounded_fraction(text):
            return False
        if self._root.hidden and isinstance(value, dict) and any(map(self._root.hides, value)):
            return False
        return self._is_valid(value) and self._screen(value)

    def _read_slowly(self, text: str, options: ReadOptions) -> Reading:
        parser = Parser(options)
        if options.repair and "object" in self._root.types:
            value, kinds = unpack(parser, self._root, text)
        else:
            value, kinds = parser.parse(text)
        repairs = [Repair(kind) for kind in dict.fromkeys(kinds)]
        if self._in_order(value, text, check_limits(value, options.max_depth)):
            return Reading(value, repairs, [])
        result = Walk(parser, repair=options.repair).read(self._root, value, Place())
        if options.repair:
            repairs += _report(result.repairs)
        if self._keeps_digits and not result.problems:
            return Reading(parser.with_all_digits(result.value), repairs, [])
        return Reading(result.value, repairs, result.problems)

    @cached_property
    def _root(self) -> Shape:
        return self._shapes.of([()])

    @cached_property
    def _has_exact_numbers(self) -> bool:
        return any(EXACT in node for _, node in subschemas(self.document.schema))

    @cached_property
    def _screen(self) -> Callable[[Any], bool]:
        return build_screen(self._shapes)


def _report(repairs: list[tuple[str, Place]]) -> list[Repair]:
    found = [(kind, place.shown) for kind, place in repairs]
    if len(found) > _MAX_SINGLE_REPAIRS:
        found = [(k, tuple(s if isinstance(s, str) else None for s in at)) for k, at in found]
    return [Repair(kind, field_path(steps)) for kind, steps in dict.fromkeys(found)]
