"""Lists what a message breaks, in words that hold none of its values."""

import re
from collections.abc import Sequence
from typing import Any

import protovalidate
from protobuf import DescEnum, DescField, DescMessage, Message

from toolcar.contracts.proto import json_forms, keywords
from toolcar.contracts.proto.descriptors import Descriptors, element_of
from toolcar.contracts.proto.salvage import salvage
from toolcar.core.failure import MAX_VIOLATIONS
from toolcar.reading import Problem
from toolcar.reading.problems import Place

_COUNTING = re.compile(r"(repeated\.m..|map\.m..)_(items|pairs)")


class Rules:
    """The rules of one message type."""

    def __init__(self, descriptors: Descriptors, message: DescMessage) -> None:
        self._descriptors = descriptors
        self._message = message

    def hold_for(self, message: Message[Any]) -> bool:
        try:
            return not self._descriptors.validator.collect_violations(message, fail_fast=True)
        except protovalidate.EvaluationError:
            return False

    def problems(self, value: dict[str, Any], known: Sequence[Problem] = ()) -> list[Problem]:
        """Add to the `known` problems of structure those of conversion and of the rules."""
        if len(known) > MAX_VIOLATIONS:
            return list(known)
        message, problems = salvage(self._descriptors, self._message, value, known)
        # Rules about a part that had to be left out would judge what the model did not send.
        holes = [p.path for p in problems if p.violation.rule != "unknown_key"]
        try:
            violations = self._descriptors.validator.collect_violations(message)
        except protovalidate.EvaluationError:
            return problems or [Place().problem("cel", "cannot be checked by the tool's rules")]
        for violation in violations:
            problem, subjects = self._problem(violation.proto)
            counts = _COUNTING.fullmatch(problem.violation.rule)
            if not any(_overlap(subject, hole, counts) for subject in subjects for hole in holes):
                problems.append(problem)
            if len(problems) > MAX_VIOLATIONS:
                break
        return problems

    def _problem(self, violation: Any) -> tuple[Problem, list[tuple[str | int, ...]]]:
        """The problem, and the paths of the values that it is about."""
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
        text = self._text(violation, field)
        rule = violation.rule_id or "cel"
        return place.problem(rule, f"key {text}" if violation.for_key else text), [place.path]

    def _text(self, violation: Any, field: DescField | None) -> str:
        """protovalidate's own texts quote only the rule. One that CEL builds may quote a value."""
        steps = [step.field_name for step in (violation.rule.elements if violation.rule else ())]
        if violation.rule_id == "required":
            return "is required and must not be empty"
        if field and (allowed := self._enum_choices(field, violation.rule_id)):
            return f"must be one of: {', '.join(allowed)}"
        standard = steps and not any(step.startswith(("cel", "[")) for step in steps)
        text: str = violation.message
        if standard:
            return text.replace(" 1 characters", " 1 character")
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


def _overlap(subject: tuple[Any, ...], hole: tuple[Any, ...], counts: object) -> bool:
    inside = subject[: len(hole)] == hole
    return inside or (hole[: len(subject)] == subject and not counts)
