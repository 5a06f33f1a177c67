"""Makes a message of what is usable in faulty arguments, so that its rules can be checked too."""

from collections.abc import Callable, Sequence
from typing import Any

from protobuf import (
    DescField,
    DescFieldValueList,
    DescFieldValueMap,
    DescMessage,
    Message,
    message_from_json_value,
    message_to_json_value,
)

from toolcar.contracts.proto import json_forms
from toolcar.contracts.proto.descriptors import Descriptors, element_of
from toolcar.core.failure import MAX_VIOLATIONS
from toolcar.reading import Problem
from toolcar.reading.problems import Place

# What protobuf-py raises for a value that it cannot convert. The text quotes the value.
UNCONVERTIBLE = (ValueError, TypeError, OverflowError, RecursionError)

_LEFT_OUT = object()


def salvage(
    descriptors: Descriptors, message: DescMessage, value: Any, known: Sequence[Problem]
) -> tuple[Message[Any], list[Problem]]:
    """Return the message, and the `known` problems with those of conversion added."""
    walk = _Walk(descriptors, known)
    return walk.parse(message, walk.usable(message, value, Place())), walk.problems


class _Walk:
    def __init__(self, descriptors: Descriptors, known: Sequence[Problem]) -> None:
        self.problems = list(known)
        self._descriptors = descriptors
        self._reported = {problem.path for problem in known}

    def parse(self, message: DescMessage, value: Any) -> Message[Any]:
        return message_from_json_value(message.type, value, registry=self._descriptors.registry)

    def converts(self, message: DescMessage, value: Any) -> bool:
        try:
            self.parse(message, value)
        except UNCONVERTIBLE:
            return False
        return True

    def usable(self, message: DescMessage, value: Any, place: Place) -> dict[str, Any]:
        kept = {}
        for field in message.fields if isinstance(value, dict) else ():
            at = place.child(field.name, code=self._descriptors.error_code(field))
            if field.name in value and at.path not in self._reported:
                kept[field.name] = self._field(field, value[field.name], at)
        return _present(kept)

    def _field(self, field: DescField, value: Any, place: Place) -> Any:
        if isinstance(field.value, DescFieldValueList):
            items = [
                self._element(field, item, place.child(index), lambda item: [item])
                for index, item in enumerate(value)
            ]
            # Later items keep their positions.
            return [_filler(field) if item is _LEFT_OUT else item for item in items]
        if isinstance(field.value, DescFieldValueMap):
            return _present({key: self._entry(field, key, value[key], place) for key in value})
        return self._element(field, value, place, lambda item: item)

    def _entry(self, field: DescField, key: str, value: Any, place: Place) -> Any:
        at = place.child(key, named=False)
        assert isinstance(field.value, DescFieldValueMap)
        form = json_forms.form(field.value.key.name.lower())
        if at.path not in self._reported and not json_forms.keys_fit(form, [key]):
            expected = f"key must be from {form['minimum']} to {form['maximum']}"
            self.problems.append(at.problem("format", expected))
            return _LEFT_OUT
        return self._element(field, value, at, lambda item: {key: item})

    def _element(
        self, field: DescField, value: Any, place: Place, wrap: Callable[[Any], Any]
    ) -> Any:
        element = element_of(field)
        if place.path in self._reported or len(self.problems) > MAX_VIOLATIONS:
            return _LEFT_OUT
        if isinstance(element, DescMessage) and json_forms.is_ordinary_message(element):
            return self.usable(element, value, place)
        if self.converts(field.parent, {field.name: wrap(value)}):
            return value
        expected = json_forms.EXPECTED.get(json_forms.form_name(element) or "", "within range")
        self.problems.append(place.problem("format", f"must be {expected}"))
        return _LEFT_OUT


def _present(values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not _LEFT_OUT}


def _filler(field: DescField) -> Any:
    element = element_of(field)
    name = json_forms.form_name(element)
    if name in ("Value", "NullValue"):
        return None
    if isinstance(element, DescMessage):
        return message_to_json_value(element.type())
    return json_forms.zero(name) if name else element.values[0].name  # type: ignore[union-attr]
