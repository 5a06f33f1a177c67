"""The contract of one rpc."""

import re
from collections.abc import Callable, Mapping
from functools import cached_property, lru_cache
from typing import Any

import jiter
from protobuf import DescMessage

from toolcar.contracts.proto import json_forms
from toolcar.contracts.proto.defaults import Defaults
from toolcar.contracts.proto.descriptors import Descriptors, descriptors_from, reachable
from toolcar.contracts.proto.rules import Rules
from toolcar.contracts.proto.salvage import UNCONVERTIBLE
from toolcar.contracts.proto.schemas import View, message_schema
from toolcar.contracts.proto.search import Search
from toolcar.contracts.proto.shortcut import build_shortcut
from toolcar.contracts.proto.typed import TypedReader
from toolcar.core.codes import ErrorCode
from toolcar.core.failure import Failure, SetupError
from toolcar.core.schema import MAP_KEY, Schema
from toolcar.core.tool import NotQuick, ReadOptions, Repair
from toolcar.reading import Problem, Reader, refusal, split_hidden
from toolcar.reading.strict import check_limits
from toolcar.shaping import BadResult

# protobuf-py converts no message that nests deeper.
_MAX_DEPTH = 100
_LOOP = re.compile(r"\.(?:all|exists|exists_one|map|filter)\(")


class ProtoContract:
    def __init__(
        self, descriptors: Descriptors, request: str, response: str, invents_no_zero: bool = True
    ) -> None:
        self.descriptors = descriptors
        self.request = _message(descriptors, request)
        self.response = _message(descriptors, response)
        self._invents_no_zero = invents_no_zero
        # With its hidden fields, and without the rules.
        self.structure = self._schema(self.request, View.STRUCTURE)
        self.output_schema = self._schema(self.response, View.OUTPUT)
        self._public_structure, hidden, self._hidden_values = split_hidden(self.structure)
        self.hidden: Mapping[str, str] = hidden
        for field in (field for oneof in self.request.oneofs for field in oneof.fields):
            if field.name in hidden:
                raise SetupError(f"from_context is set on {field.name}. Move it out of its oneof.")
        self._rules = Rules(descriptors, self.request)
        self._result_rules = Rules(descriptors, self.response)
        self.costly = any(map(_is_costly, self._rules.declared + self._result_rules.declared))
        holds_any = any(m.type_name == "google.protobuf.Any" for m in reachable(self.response))
        self.checks_results = bool(self._result_rules.declared) or holds_any

    def __reduce__(self) -> tuple[Any, ...]:
        names = self.request.type_name, self.response.type_name
        return _restore, (self.descriptors.serialized, *names, self._invents_no_zero)

    @property
    def input_schema(self) -> Schema:
        return self._input_schema

    @property
    def whole_schema(self) -> Schema:
        return self._schema(self.request, View.INPUT)

    def read(
        self, arguments: str | bytes, hidden: Mapping[str, Any], options: ReadOptions
    ) -> tuple[bytes, list[Repair]]:
        if options.max_depth > _MAX_DEPTH:
            options = options._replace(max_depth=_MAX_DEPTH)
        supplied = self._hidden_values.read(hidden)
        repairs: list[Repair] = []
        problems: list[Problem] = []
        message = None
        if isinstance(arguments, bytes):
            message, value = self._typed.read(arguments)
            written = check_limits(value, options.max_depth)
        else:
            (value, repairs, problems), written = self._reader.read_with_json(arguments, options)
            if not isinstance(value, dict):
                raise refusal(problems)
        value |= supplied
        changed = self._defaults.fill(value) or supplied
        if problems:
            valid = False
        elif message is None:
            valid = self._keys_fit(value) and (
                self._surely_valid(value) or self._rules.hold_for_json(value)
            )
        else:
            valid = self._rules.hold_for_json(value) if changed else self._rules.hold_for(message)
        if not valid:
            if options.quick:
                raise NotQuick
            raise self._refusal(self._rules.problems(value, problems))
        return jiter.to_json(value) if changed else written, repairs

    def check_result(self, result: bytes) -> None:
        value = jiter.from_json(result)
        if self._result_rules.hold_for_json(value):
            return
        if problems := self._result_rules.problems(value):
            field, rule, expected = problems[0].violation
            raise BadResult(f"{expected} ({rule})", *filter(None, [field])).failure()

    def encode_result(self, result: bytes) -> bytes:
        """A shaped result as the typed rpc's serialized response."""
        try:
            message = self.response.type.from_json(result, registry=self.descriptors.registry)
        except UNCONVERTIBLE:
            raise BadResult("cannot be written as the response message").failure() from None
        return message.to_binary()

    def _keys_fit(self, value: dict[str, Any]) -> bool:
        for node, _, maps in self._maps_with_integer_keys.find(value):
            if not all(json_forms.keys_fit(node[MAP_KEY], each) for each in maps):
                return False
        return True

    def _refusal(self, problems: list[Problem]) -> Failure:
        sent = {path for path, (_, rule, _), *_ in problems if rule == "unknown_key"}
        # The rules were checked without a key that the model sent, even if it was supplied too.
        problems = [p for p in problems if p.path not in sent or p.violation.rule == "unknown_key"]
        for path, (_, rule, message), *_ in problems:
            if path and path[0] in self.hidden and rule != "unknown_key":
                source = self.hidden[str(path[0])]
                return Failure(ErrorCode.MISSING_CONTEXT, f"The application's {source} {message}.")
        return refusal(problems)

    def _schema(self, message: DescMessage, view: View) -> Schema:
        return message_schema(
            self.descriptors, message, view, invents_no_zero=self._invents_no_zero
        )

    # A folder may have a thousand tools, so what start-up does not need is built on first use.

    @cached_property
    def _input_schema(self) -> Schema:
        return split_hidden(self.whole_schema)[0]

    @cached_property
    def _reader(self) -> Reader:
        return Reader(self._public_structure)

    @cached_property
    def _typed(self) -> TypedReader:
        return TypedReader(self.descriptors, self.request, self.structure, self.hidden)

    @cached_property
    def _defaults(self) -> Defaults:
        return Defaults(self.structure)

    @cached_property
    def _surely_valid(self) -> Callable[[Any], bool]:
        return build_shortcut(self.descriptors, self.request)

    @cached_property
    def _maps_with_integer_keys(self) -> Search:
        return Search(self.structure, lambda node: "minimum" in node.get(MAP_KEY, ()))


@lru_cache(maxsize=4096)
def _restore(
    serialized: bytes, request: str, response: str, invents_no_zero: bool
) -> ProtoContract:
    return ProtoContract(descriptors_from(serialized), request, response, invents_no_zero)


def _message(descriptors: Descriptors, name: str) -> DescMessage:
    message = descriptors.registry.message(name)
    assert message is not None
    return message


def _is_costly(rules: Mapping[str, Any]) -> bool:
    """A CEL loop may search a list for each item of a list."""
    return bool(_LOOP.search(str(rules)))
