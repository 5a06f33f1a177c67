"""Finds the rpcs in compiled contracts, and the mistakes in what they declare."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import jiter
import protovalidate
from protobuf import DescEnum, DescField, DescFieldValueMessage, DescFile, DescMessage, DescMethod
from protobuf.wkt.google.protobuf.descriptor_pb import MethodOptions

from toolcar.contracts.proto import json_forms
from toolcar.contracts.proto.contract import ProtoContract
from toolcar.contracts.proto.descriptors import Descriptors, element_of, reachable
from toolcar.contracts.proto.rules import Rules
from toolcar.contracts.proto.schemas import View, message_schema
from toolcar.core.failure import Failure, SetupError
from toolcar.core.tool import ReadOptions
from toolcar.reading import Reader

_WORD_START = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")


@dataclass(frozen=True)
class Rpc:
    # The rpc's own name in snake case, whatever the tool is called.
    name: str
    # As `package.Service/Method`.
    path: str
    place: str
    contract: ProtoContract
    # The ToolSettings that the contract gives.
    settings: Mapping[str, Any]
    reasons: Mapping[str, str]


def find_rpcs(
    descriptors: Descriptors, methods: Iterable[DescMethod], *, invents_no_zero: bool = True
) -> list[Rpc]:
    """Load the unary ones among these methods. Raises SetupError with every mistake."""
    rpcs, mistakes = [], []
    checked: set[DescMessage] = set()
    reasons: dict[DescFile, dict[str, str]] = {}
    for method in methods:
        if method.method_kind != "unary":
            if descriptors.options(method, "toolcar.v1.tool"):
                place = descriptors.place(method)
                mistakes.append(f"{place}: a tool is a unary rpc. Remove `stream`.")
            continue
        file = method.parent.file
        if file not in reasons:
            reasons[file] = dict(_reasons(descriptors, file))
        try:
            for message in [*reachable(method.input), *reachable(method.output)]:
                if message not in checked:
                    checked.add(message)
                    _check_message(descriptors, message)
            rpcs.append(_rpc(descriptors, method, invents_no_zero, reasons[file]))
        except SetupError as error:
            mistakes.append(str(error))
    if mistakes:
        raise SetupError("\n".join(mistakes))
    return rpcs


def find_streaming(descriptors: Descriptors, methods: Iterable[DescMethod]) -> dict[str, str]:
    """The places of the rpcs that cannot be tools, by the name that a handler would have."""
    return {_snake_case(m): descriptors.place(m) for m in methods if m.method_kind != "unary"}


def _snake_case(method: DescMethod) -> str:
    return _WORD_START.sub("_", method.name).lower()


def _rpc(
    descriptors: Descriptors, method: DescMethod, invents_no_zero: bool, reasons: Mapping[str, str]
) -> Rpc:
    place = descriptors.place(method)
    if json_forms.form_name(method.input) not in (None, "Struct"):
        raise SetupError(
            f"{place}: a tool takes named fields. Wrap {method.input.name} in a message."
        )
    name = _snake_case(method)
    settings = {
        "name": name,
        "description": descriptors.comment(method),
        "idempotency_level": MethodOptions.IdempotencyLevel(method.idempotency).name,
        **descriptors.options(method, "toolcar.v1.tool"),
    }
    if "timeout" in settings:
        settings["timeout"] = float(settings["timeout"].removesuffix("s"))
    try:
        names = method.input.type_name, method.output.type_name
        contract = ProtoContract(descriptors, *names, invents_no_zero)
    except SetupError as error:
        raise SetupError(f"{place}: {error}") from None
    return Rpc(name, f"{method.parent.type_name}/{method.name}", place, contract, settings, reasons)


def _check_message(descriptors: Descriptors, message: DescMessage) -> None:
    if not json_forms.is_ordinary_message(message):
        return
    for field in message.fields:
        descriptors.options(field, "buf.validate.field")  # Refuses one that is malformed.
    try:
        # This also compiles the rules, so that the first call does not.
        descriptors.validator(message).collect_violations(message.type())
    except protovalidate.CompilationError as error:
        raise SetupError(
            f"{descriptors.place(message)}: fix a rule of {message.name}: {error}"
        ) from None
    except protovalidate.EvaluationError:
        pass  # A rule need not make sense for an empty message.
    except ValueError as error:  # protoc lets a field's json_name be the name of another.
        raise SetupError(f"{descriptors.place(message)}: {error}. Rename a field.") from None
    for field in message.fields:
        if "default_json" in descriptors.options(field, "toolcar.v1.field"):
            _check_default(descriptors, field)


def _check_default(descriptors: Descriptors, field: DescField) -> None:
    structure = message_schema(descriptors, field.parent, View.STRUCTURE)
    structure.pop("required", None)
    text = jiter.to_json({field.name: structure["properties"][field.name]["default"]})
    setting = f"{descriptors.place(field)}: default_json"
    try:
        value, _, problems = Reader(structure).read(text.decode(), ReadOptions(repair=False))
    except Failure as failure:
        raise SetupError(f"{setting} cannot be read. {failure.message}") from None
    for path, violation, *_ in Rules(descriptors, field.parent).problems(value, problems):
        if path[:1] == (field.name,):
            raise SetupError(
                f"{setting} breaks its own contract:"
                f" {violation.field} {violation.message}. Change one of them."
            )
    if jiter.to_json(value) != text:
        raise SetupError(f"{setting} has a float for an integer. Write 1, not 1.0.")
    if _holds_its_parent(field, value[field.name]):
        raise SetupError(f"{setting} would be filled in inside itself, without end. Remove it.")


def _holds_its_parent(field: DescField, default: Any) -> bool:
    element = element_of(field)
    if not isinstance(element, DescMessage) or field.parent not in reachable(element):
        return False
    return json_forms.is_ordinary_message(element) and (
        bool(default) or isinstance(field.value, DescFieldValueMessage)
    )


def _reasons(descriptors: Descriptors, file: DescFile) -> Iterator[tuple[str, str]]:
    """The values of the enums that an rpc's file can see, each with its comment."""
    supplied = ("google/", "buf/", "toolcar/")
    for each in [*file.dependencies, file]:
        if not each.name.startswith(supplied):
            # An enum that is named for the purpose wins over one that shares a value's name.
            for enum in sorted(_enums(each.enums, each.messages), key=lambda e: "Reason" in e.name):
                yield from ((value.name, descriptors.comment(value)) for value in enum.values)


def _enums(enums: Iterable[DescEnum], messages: Iterable[DescMessage]) -> Iterator[DescEnum]:
    yield from enums
    for message in messages:
        yield from _enums(message.nested_enums, message.nested_messages)
