"""The slow path: walks a value beside its schema, to repair it and to list what is still wrong.

The validator decides what is valid. Its own list of errors is not used: it cannot be cut short,
it says only "no branch matched" of a union, and it cannot tell a field's name from a map's key.
"""

from __future__ import annotations

import sys
from dataclasses import dataclass, field
from typing import Any

from toolcar.core.failure import MAX_VIOLATIONS
from toolcar.core.schema import EXACT, FLOAT, ONEOFS
from toolcar.reading import wording
from toolcar.reading.conversions import conversions
from toolcar.reading.problems import Path, Place, Problem
from toolcar.reading.shape import TYPE_OF, Shape
from toolcar.reading.syntax import Parser

# To JSON Schema 15.0 is an integer, so this one change is made even with repair off.
INTEGRAL_FLOAT = "integral_float"


@dataclass(slots=True)
class Result:
    """One reading of a value. The walk never changes its input, so readings can be compared."""

    value: Any
    repairs: list[tuple[str, Place]] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)

    def take(self, inner: Result) -> Any:
        self.repairs += inner.repairs
        self.problems += inner.problems
        return inner.value

    @property
    def full(self) -> bool:
        return len(self.problems) > MAX_VIOLATIONS


class Walk:
    def __init__(self, parser: Parser, *, repair: bool) -> None:
        self._parser = parser
        self._repair = repair
        # Without this, each level of a recursive union would multiply the work.
        self._unions: dict[tuple[Shape, object, Place], tuple[Any, Result]] = {}

    def read(self, shape: Shape, value: Any, place: Place) -> Result:
        valid = shape.validator.is_valid(value)
        if valid and not (shape.parts and _may_fool_the_validator(value)):
            return Result(value)
        if shape.code:
            place = place._replace(code=shape.code)
        shape = shape.given(value)
        if shape.branches:
            return self._union(shape, value, place)
        if TYPE_OF[type(value)] not in shape.types:
            return self._convert(shape, value, place)
        if isinstance(value, dict):
            result = self._object(shape, value, place, respell=self._repair and not valid)
        elif isinstance(value, list):
            result = self._list(shape, value, place)
        elif valid and isinstance(value, float) and shape.all(EXACT):
            return Result(self._parser.unrounded(value))
        else:
            result = self._scalar(shape, value, place)
        if (result.repairs or not valid) and not shape.validator.is_valid(result.value):
            result.problems += wording.broken_rules(shape, result.value, place)
            result.problems = result.problems or wording.other_rules(shape, result.value, place)
        return result

    def _scalar(self, shape: Shape, value: Any, place: Place) -> Result:
        if self._repair and isinstance(value, str):
            option = shape.option_names.respell(value)
            if option not in (None, value):
                return Result(option, [("enum_style", place)])
        if _overflows_a_float(value) and shape.all(FLOAT):
            return Result(value, [], [wording.too_large_for_a_float(place)])
        return Result(value)

    def _convert(self, shape: Shape, value: Any, place: Place) -> Result:
        candidates: list[tuple[Any, list[str]]] = []
        if isinstance(value, float):
            if "integer" in shape.types and (exact := self._parser.integer(value)) is not None:
                candidates = [(exact, [INTEGRAL_FLOAT])]
        elif self._repair:
            candidates = list(conversions(self._parser, shape, value))
        results = []
        for candidate, kinds in candidates:
            result = Result(None, [(kind, place) for kind in kinds])
            result.value = result.take(self.read(shape, candidate, place))
            # A string that is no item of the list was not a list of one after all.
            if not (kinds == ["string_for_list"] and _has_rule(result, "type")):
                results.append(result)
        if len(results) == 1:
            return results[0]
        return self._only(results) or Result(value, [], [wording.wrong_type(shape, place)])

    def _list(self, shape: Shape, items: list[Any], place: Place) -> Result:
        result = Result(list(items))
        for index, item in enumerate(items):
            if result.full:
                break
            inner = shape.item(index)
            if _may_fool_the_validator(item) or not inner.validator.is_valid(item):
                result.value[index] = result.take(self.read(inner, item, place.child(index)))
        return result

    def _object(self, shape: Shape, sent: dict[str, Any], place: Place, *, respell: bool) -> Result:
        result = Result({})
        # The first spelling of each field, where the right one always counts as first.
        spellings = {name: name for name in sent if name in shape.fields}
        for key, value in sent.items():
            name = self._field_name(shape, key) if respell and not result.full else key
            first = spellings.setdefault(name, key)
            if result.full:
                result.value[key] = value
            elif first != key and not self._parser.same(sent[first], value):
                result.value[key] = value
                result.problems.append(wording.unknown_key(shape, key, place, twin=name))
            elif (meant := shape.field_meant_by(name)) and meant not in sent:
                # It is valid as an extra key too. But if `dryRun` were one, the run would be real.
                result.value[key] = value
                result.problems.append(wording.unknown_key(shape, key, place))
            else:
                if name != key:
                    result.repairs.append(("key_style", place.child(name)))
                if first == key:
                    self._member(shape, name, value, place, result)
        if not result.full:
            result.problems += _absent_or_clashing(shape, result.value, place)
        return result

    def _field_name(self, shape: Shape, key: str) -> str:
        if key in shape.fields or shape.hides(key):
            return key
        member = shape.member(key)
        is_map_key = member.parts and member.types
        return key if is_map_key else shape.field_names.respell(key) or key

    def _member(self, shape: Shape, key: str, value: Any, place: Place, result: Result) -> None:
        member = shape.member(key)
        named = key in shape.fields
        inner = place.child(key, named=named, code=member.code)
        optional = named and key not in shape.required
        if value is None and optional and self._repair and not member.validator.is_valid(None):
            result.repairs.append(("null_for_optional", inner))
            return
        result.value[key] = value
        if not (named or member.types) or (shape.hidden and shape.hides(key)):
            result.problems.append(wording.unknown_key(shape, key, place))
        elif shape.key.validator.is_valid(key):
            result.value[key] = result.take(self.read(member, value, inner))
        else:
            why = Walk(self._parser, repair=False).read(shape.key, key, inner).problems[0]
            result.problems.append(inner.problem("propertyNames", f"key {why.violation.message}"))

    def _union(self, shape: Shape, value: Any, place: Place) -> Result:
        if len(shape.alternatives) == 1:
            return self.read(shape.alternatives[0], value, place)
        # Each branch decodes JSON text anew, so equal strings must count as one.
        key = shape, value if isinstance(value, str) else id(value), place
        if key not in self._unions:
            # The entry holds the value, which keeps its id from being reused.
            self._unions[key] = value, self._choose(shape, value, place)
        return self._unions[key][1]

    def _choose(self, shape: Shape, value: Any, place: Place) -> Result:
        for branch in shape.alternatives:
            if _has_tag(branch, shape.tag, value):
                return self.read(branch, value, place)
        results = [self.read(branch, value, place) for branch in shape.alternatives]
        if chosen := self._only(results):
            return chosen
        if all(result.problems for result in results):
            return _explain_union(shape, results, value, place)
        return Result(value, [], [wording.ambiguous(shape, place)])

    def _only(self, results: list[Result]) -> Result | None:
        """The reading that needs no repair, or else the only one that is valid."""
        valid = [result for result in results if not result.problems]
        untouched = [r for r in valid if all(kind == INTEGRAL_FLOAT for kind, _ in r.repairs)]
        if untouched:
            return min(untouched, key=lambda result: len(result.repairs))
        if valid and all(self._parser.same(valid[0].value, other.value) for other in valid):
            return valid[0]
        return None


def _may_fool_the_validator(value: Any) -> bool:
    """Whether it is, or may hold, something that is valid and yet cannot be passed on as it is."""
    return isinstance(value, dict | list | float) or _overflows_a_float(value)


def _overflows_a_float(value: Any) -> bool:
    return type(value) is int and abs(value) > sys.float_info.max


def _has_rule(result: Result, rule: str, path: Path | None = None) -> bool:
    return any(p.violation.rule == rule and path in (None, p.path) for p in result.problems)


def _has_tag(branch: Shape, tag: str | None, value: Any) -> bool:
    if tag is None or not isinstance(value, dict) or tag not in value:
        return False
    return branch.member(tag).validator.is_valid(value[tag])


def _explain_union(shape: Shape, results: list[Result], value: Any, place: Place) -> Result:
    """Of the failed readings, the one that the model meant; or else what the union needs."""
    for branch, result in zip(shape.alternatives, results, strict=True):
        if _has_tag(branch, shape.tag, result.value):
            return result
    meant = [result for result in results if not _has_rule(result, "type", place.path)]
    if len(meant) == 1:
        return meant[0]
    if not meant:
        problem = wording.wrong_type(shape, place)
    elif shape.tag is not None and isinstance(value, dict):
        problem = wording.wrong_tag(shape, shape.tag, value, place)
    else:
        problem = wording.no_branch(shape, [result.problems[0] for result in meant], place)
    return Result(value, [], [problem])


def _absent_or_clashing(shape: Shape, value: dict[str, Any], place: Place) -> list[Problem]:
    required = dict(shape.required)
    for needs in shape.all("dependentRequired"):
        required |= {name: None for key in needs if key in value for name in needs[key]}
    problems = [wording.missing(shape, name, place) for name in required if name not in value]
    for names in (names for groups in shape.all(ONEOFS) for names in groups):
        if len(present := [name for name in names if name in value]) > 1:
            message = f"only one of these may be set: {', '.join(names)}"
            places = (place.child(name, code=shape.member(name).code) for name in present)
            problems += [clashing.problem("oneof", message) for clashing in places]
    return problems
