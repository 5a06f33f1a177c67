"""Reads a typed rpc's request into the JSON form that a model's arguments have."""

from collections.abc import Mapping
from typing import Any

from protobuf import DescMessage, Message, message_to_json_value

from toolcar.contracts.proto.descriptors import Descriptors
from toolcar.contracts.proto.json_forms import shortest_float
from toolcar.contracts.proto.salvage import UNCONVERTIBLE
from toolcar.contracts.proto.search import Search
from toolcar.core.codes import ErrorCode
from toolcar.core.failure import Failure, Violation, field_path
from toolcar.core.schema import ENUM_NUMBERS, MAX_EXACT_INTEGER, PROTO_TYPE, Schema

_FREE_FORMS = ("Struct", "Value", "ListValue")


class TypedReader:
    def __init__(
        self,
        descriptors: Descriptors,
        request: DescMessage,
        structure: Schema,
        hidden: Mapping[str, str],
    ) -> None:
        self._registry = descriptors.registry
        self._request = request
        self._hidden = hidden
        self._enums = Search(structure, lambda node: ENUM_NUMBERS in node)
        self._floats = Search(structure, lambda node: node.get(PROTO_TYPE) == "float")
        self._free_forms = Search(structure, lambda node: node.get(PROTO_TYPE) in _FREE_FORMS)

    def read(self, serialized: bytes) -> tuple[Message[Any], dict[str, Any]]:
        """The message and its JSON form, or Failure. Its rules are still to be checked."""
        try:
            message = self._request.type.from_binary(serialized, ignore_unknown_fields=False)
            value = message_to_json_value(
                message, use_proto_field_name=True, registry=self._registry
            )
        except (*UNCONVERTIBLE, EOFError):
            reason = f"The request is not a valid {self._request.type_name}."
            raise Failure(ErrorCode.INVALID_ARGUMENTS, reason) from None
        assert isinstance(value, dict)
        violations = [
            Violation(name, "hidden", f"must not be set: it comes from {source}")
            for name, source in self._hidden.items()
            if name in value
        ]
        violations += [
            Violation(field_path(path), "enum", f"must be one of: {', '.join(enum['enum'])}")
            for enum, path, values in self._enums.find(value)
            if any(type(each) is int for each in values)
        ]
        if violations:
            raise Failure(ErrorCode.INVALID_ARGUMENTS, violations=violations)
        # So that a handler gets the same numbers from a typed rpc as from JSON.
        value = self._floats.replace(value, shortest_float)
        return message, self._free_forms.replace(value, _with_integers)


def _with_integers(value: Any) -> Any:
    """A Struct holds each number as a float. Give the whole ones back as integers."""
    if isinstance(value, dict):
        return {key: _with_integers(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_with_integers, value))
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) <= MAX_EXACT_INTEGER
    return int(value) if is_whole else value
