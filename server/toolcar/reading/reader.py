"""Reads one call's arguments: natively if they are well formed and valid, or else step by step."""

import re
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import jiter

from toolcar.core.codes import ErrorCode
from toolcar.core.failure import Failure, field_path
from toolcar.core.references import subschemas
from toolcar.core.schema import Schema
from toolcar.core.tool import NotQuick, ReadOptions, Repair
from toolcar.reading.conversions import decode
from toolcar.reading.document import Document
from toolcar.reading.enforced import as_enforced, may_overflow
from toolcar.reading.lenient import CUT_OFF
from toolcar.reading.names import fold
from toolcar.reading.problems import Place, Problem
from toolcar.reading.screen import build_screen
from toolcar.reading.shape import EXACT, FLOAT, Shape, Shapes
from toolcar.reading.syntax import Parser, check_limits, too_deep
from toolcar.reading.walk import Walk

_WRAPPERS = {"arguments", "args", "parameters", "params", "properties", "input", "kwargs"}
_WRAPPERS |= {"toolinput", "toolarguments", "toolargs", "actioninput", "request", "payload"}
# Past this many, repairs in list items are reported once for the list, as `items[*].count`.
_MAX_SINGLE_REPAIRS = 100
# In longer text, counting the brackets costs more than it can save.
_SHORT_TEXT = 4096
# A float holds any 15 digits, unless their exponent is extreme.
_MAYBE_ROUNDED = re.compile(r"[0-9.]{16}|[0-9][eE]-[0-9]{3}")


class Reading(NamedTuple):
    value: Any
    repairs: list[Repair]
    # The listing stops once it is past MAX_VIOLATIONS; the rest of `value` is then unchecked.
    problems: list[Problem]


class Reader:
    """Reads arguments for one JSON Schema (2020-12). An invalid schema raises SetupError."""

    def __init__(self, schema: Schema | bool) -> None:
        self.document = Document(as_enforced(schema))
        self._is_valid = self.document.validator.is_valid
        self._schema = schema
        self._shapes = Shapes(self.document)

    def read(self, text: str, options: ReadOptions) -> Reading:
        """Raise Failure if the text has no one reading as JSON, or nests too deep."""
        return self.read_with_json(text, options)[0]

    def read_with_json(self, text: str, options: ReadOptions) -> tuple[Reading, bytes]:
        """As `read`, with the value as compact JSON: checking the limits writes it anyway."""
        try:
            data = text.encode()
            value = jiter.from_json(data, allow_inf_nan=False, catch_duplicate_keys=True)
        except ValueError:
            pass
        else:
            written = check_limits(value, options.max_depth, shallow=_is_shallow(data, options))
            if self._in_order(value, text):
                return Reading(value, [], []), written
        if options.quick:
            raise NotQuick
        try:
            reading = self._read_slowly(text, options)
        except RecursionError:
            raise too_deep(options.max_depth) from None
        # JSON text in a string may have added levels.
        return reading, check_limits(reading.value, options.max_depth)

    def _in_order(self, value: Any, text: str) -> bool:
        if self._has_exact_numbers and _MAYBE_ROUNDED.search(text):
            return False
        if self._root.hidden and isinstance(value, dict) and any(map(self._root.hides, value)):
            return False
        quick = len(text) > _SHORT_TEXT and self._has_floats and not may_overflow(text)
        return (self._is_valid_if_finite if quick else self._is_valid)(value) and self._screen(
            value
        )

    def _read_slowly(self, text: str, options: ReadOptions) -> Reading:
        parser = Parser(options)
        if options.repair and "object" in self._root.types:
            value, kinds = self._find_object(parser, text)
        else:
            value, kinds = parser.parse(text)
        repairs = [Repair(kind) for kind in dict.fromkeys(kinds)]
        if self._in_order(value, text):
            return Reading(value, repairs, [])
        result = Walk(parser, repair=options.repair).read(self._root, value, Place())
        if options.repair:
            repairs += _report(result.repairs)
        return Reading(result.value, repairs, result.problems)

    def _find_object(self, parser: Parser, text: str) -> tuple[Any, list[str]]:
        """Parse the text, and take the arguments out of whatever they were packed in."""
        if not text.strip():
            # White space may be the start of a call, whose arguments would silently be lost.
            if text and self._root.fields and self._is_valid({}):
                raise Failure(ErrorCode.INVALID_JSON, CUT_OFF)
            return {}, ["empty_arguments"]
        value, kinds = parser.parse(text)
        if self._is_valid(value):
            return value, kinds
        if value is None:
            return {}, [*kinds, "empty_arguments"]
        value = _decoded(parser, value, kinds)
        while key := self._wrapper_key(value):
            more = ["wrapper_key"]
            if not isinstance(inner := _decoded(parser, value[key], more), dict):
                break
            value = inner
            kinds += more
        return value, kinds

    def _wrapper_key(self, value: Any) -> str | None:
        if not isinstance(value, dict) or self._is_valid(value):
            return None
        key: str
        if value.keys() == {"type", "properties"} and value["type"] == "object":
            key = "properties"  # Small models copy the schema's frame and fill it in.
        elif len(value) == 1:
            (key,) = value
        else:
            return None
        shapes = (self._root, *self._root.branches)
        is_own = any(_has_place_for(shape, name) for shape in shapes for name in value)
        return key if fold(key) in _WRAPPERS and not is_own else None

    @cached_property
    def _has_floats(self) -> bool:
        return any(FLOAT in node for _, node in subschemas(self._schema))

    @cached_property
    def _is_valid_if_finite(self) -> Callable[[Any], bool]:
        return Document(as_enforced(self._schema, float_bounds=False)).validator.is_valid

    @cached_property
    def _root(self) -> Shape:
        return self._shapes.of([()])

    @cached_property
    def _has_exact_numbers(self) -> bool:
        return any(EXACT in node for _, node in subschemas(self.document.schema))

    @cached_property
    def _screen(self) -> Callable[[Any], bool]:
        return build_screen(self._shapes)


def _is_shallow(data: bytes, options: ReadOptions) -> bool:
    return len(data) <= _SHORT_TEXT and data.count(b"{") + data.count(b"[") <= options.max_depth


def _has_place_for(shape: Shape, key: str) -> bool:
    member = shape.member(shape.field_names.respell(key) or key)
    return shape.hides(key) or bool(member.parts and member.types)


def _decoded(parser: Parser, value: Any, kinds: list[str]) -> Any:
    if isinstance(value, str) and (decoded := decode(parser, value)):
        value, more = decoded
        kinds += more
    return value


def _report(repairs: list[tuple[str, Place]]) -> list[Repair]:
    found = [(kind, place.shown) for kind, place in repairs]
    if len(found) > _MAX_SINGLE_REPAIRS:
        found = [(k, tuple(s if isinstance(s, str) else None for s in at)) for k, at in found]
    return [Repair(kind, field_path(steps)) for kind, steps in dict.fromkeys(found)]
