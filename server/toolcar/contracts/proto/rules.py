"""Lists what a message breaks, in words that hold none of its values."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import protovalidate
from protobuf import DescEnum, DescField, DescMessage, Message, message_from_json_value

from toolcar.contracts.proto import json_forms, keywords
from toolcar.contracts.proto.descriptors import Descriptors, element_of, reachable
from toolcar.contracts.proto.floats import RoundedFloats
from toolcar.contracts.proto.salvage import UNCONVERTIBLE, salvage
from toolcar.contracts.proto.schemas import View, message_schema
from toolcar.core.failure import MAX_VIOLATIONS
from toolcar.reading import Problem, wording
from toolcar.reading.problems import Path, Place

# These are worded as in any other kind of contract.
_LENGTHS = {
    "string.min_len": "minLength",
    "string.max_len": "maxLength",
    "repeated.min_items": "minItems",
    "repeated.max_items": "maxItems",
    "map.min_pairs": "minProperties",
    "map.max_pairs": "maxProperties",
}


class Rules:
    """The rules of one message type."""

    def __init__(self, descriptors: Descriptors, message: DescMessage) -> None:
        self._descriptors = descriptors
        self._message = message
        self._validator = descriptors.validator(message)
        # All of them, at every depth, in their JSON form.
        self.declared = [
            rules
            for each in reachable(message)
            for kind, owners in [
                ("message", [each]),
                ("field", each.fields),
                ("oneof", each.oneofs),
            ]
            for owner in owners
            if (rules := descriptors.options(owner, f"buf.validate.{kind}"))
        ]

    def hold_for(self, message: Message[Any]) -> bool:
        try:
            return not self._validator.collect_violations(message, fail_fast=True)
        except protovalidate.EvaluationError:
            return False

    def hold_for_json(self, value: Any) -> bool:
        value, registry = self._floats.as_stored(value), self._descriptors.registry
        try:
            message = message_from_json_value(self._message.type, value, registry=registry)
        except UNCONVERTIBLE:
            return False
        return self.hold_for(message)

    def problems(self, value: dict[str, Any], known: Sequence[Problem] = ()) -> list[Problem]:
        """Add to the `known` problems of structure those of conversion and of the rules."""
        if len(known) > MAX_VIOLATIONS:
            return list(known)
        try:
            stored = self._floats.as_stored(value)
            message, problems = salvage(self._descriptors, self._message, stored, known)
        except RecursionError:
            return [*known, Place().problem("depth", "must not nest so deeply")]
        # Rules about a part that had to be left out would judge what the model did not send.
        holes = [p.path for p in problems if p.violation.rule != "unknown_key"]
        try:
            violations = self._validator.collect_violations(message)
        except protovalidate.EvaluationError:
            return problems or [Place().problem("cel", "cannot be checked by the tool's rules")]
        for violation in violations:
            problem, subjects = self._problem(violation)
            counts = problem.violation.rule in _LENGTHS
            if not any(_overlap(subject, hole, counts) for subject in subjects for hole in holes):
                problems.append(problem)
            if len(problems) > MAX_VIOLATIONS:
                break
        return problems

    @cached_property
    def _floats(self) -> RoundedFloats:
        return RoundedFloats(
            self.declared, lambda: message_schema(self._descriptors, self._message, View.STRUCTURE)
        )

    def _problem(self, found: protovalidate.Violation) -> tuple[Problem, list[Path]]:
        """The problem, and the paths of the values that it is about."""
        violation: Any = found.proto
        place, message, field = Place(), self._message, None
        for step in violation.field.elements if violation.field else ():
            if oneof := next((o for o in message.oneofs if o.name == step.field_name), None):
                names = [member.name for member in oneof.fields]
                problem = place.problem("oneof", f"must have one of: {', '.join(names)}")
                return problem, [(*place.path, name) for name in names]
            field = next(f for f in message.fields if f.number == step.field_number)
            place = place.child(field.name, code=self._descriptors.error_code(field))
            if step.subscript and step.subscript.field == "index":
                place = place.child(step.subscript.value)
            elif step.subscript:
                key = step.subscript.value
                place = place.child(key if isinstance(key, str) else str(key).lower(), named=False)
            if isinstance(element := element_of(field), DescMessage):
                message = element
        text = self._text(violation, found.rule_value, field)
        rule = violation.rule_id or "cel"
        return place.problem(rule, f"key {text}" if violation.for_key else text), [place.path]

    def _text(self, violation: Any, setting: Any, field: DescField | None) -> str:
        """protovalidate's own texts quote only the rule. One that CEL builds may quote a value."""
        steps = [step.field_name for step in (violation.rule.elements if violation.rule else ())]
        if violation.rule_id == "required":
            return "is required and must not be empty"
        if field and (allowed := self._enum_choices(field, violation.rule_id)):
            return f"must be one of: {', '.join(allowed)}"
        standard = steps and not any(step.startswith(("cel", "[")) for step in steps)
        text: str = violation.message
        if standard and violation.rule_id in _LENGTHS:
            return wording.rule(_LENGTHS[violation.rule_id], setting)
        if standard:
            return self._floats.as_written(text).replace(" 1 characters", " 1 character")
        if violation.rule_id == "message.oneof" or self._descriptors.spell_out(text):
            return text
        return f"breaks the rule `{violation.rule_id}`"

    def _enum_choices(self, field: DescField, rule: str) -> list[str]:
        if not rule.startswith("enum.") or not isinstance(enum := element_of(field), DescEnum):
            return []
        rules = self._descriptors.options(field, "buf.validate.field")
        inner = (
            rules.get("repeated", {}).get("items") or rules.get("map", {}).get("values") or rules
        )
        node = json_forms.enum_form(enum)
        keywords.apply_rules(node, {"enum": inner.get("enum", {})})
        return list(node["enum"])


def _overlap(subject: Path, hole: Path, counts: bool) -> bool:
    """A hole in a list or map does not matter to a rule that only `counts` what it holds."""
    inside = subject[: len(hole)] == hole
    return inside or (hole[: len(subject)] == subject and not counts)
