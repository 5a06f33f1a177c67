"""Describes a message as JSON Schema."""

import copy
from collections import Counter
from enum import Enum, auto
from typing import Any

import jiter
from protobuf import DescEnum, DescField, DescFieldValueList, DescFieldValueMap, DescMessage

from toolcar.contracts.proto import json_forms, keywords
from toolcar.contracts.proto.descriptors import Descriptors, Element, element_of, reachable
from toolcar.core import schema
from toolcar.core.failure import SetupError
from toolcar.core.schema import Schema

_KEY_FORMS: dict[str, Schema] = {
    "integer": {"pattern": "^(0|-?[1-9][0-9]{0,19})$"},
    "boolean": {"enum": ["true", "false"]},
}


class View(Enum):
    # The arguments as the model is shown them, with their rules and comments.
    INPUT = auto()
    # The arguments' types alone. The rules are checked after them.
    STRUCTURE = auto()
    OUTPUT = auto()


def message_schema(
    descriptors: Descriptors, message: DescMessage, view: View, *, invents_no_zero: bool = True
) -> Schema:
    """Without `invents_no_zero`, only its rules make a field of the arguments required."""
    if name := json_forms.form_name(message):
        return json_forms.form(name)
    return _Writer(descriptors, message, view, invents_no_zero).root()


class _Writer:
    def __init__(
        self, descriptors: Descriptors, root: DescMessage, view: View, invents_no_zero: bool
    ) -> None:
        self._descriptors = descriptors
        self._root = root
        self._view = view
        self._invents_no_zero = invents_no_zero
        messages = list(filter(json_forms.is_ordinary_message, reachable(root)))
        uses = Counter([root, *(element_of(f) for message in messages for f in message.fields)])
        # A message that is used once is written in place, which more providers can read.
        shared = [message for message in messages if uses[message] > 1]
        names = Counter(message.name for message in shared)
        self._shared = {m: m.name if names[m.name] == 1 else m.type_name for m in shared}

    def root(self) -> Schema:
        node = self._message(self._root)
        if self._shared:
            node["$defs"] = {name: self._message(message) for message, name in self._shared.items()}
        return node

    def _message(self, message: DescMessage) -> Schema:
        rules = self._descriptors.options(message, "buf.validate.message")
        oneofs = [
            {"fields": [field.name for field in oneof.fields]}
            | self._descriptors.options(oneof, "buf.validate.oneof")
            for oneof in message.oneofs
        ] + rules.get("oneof", [])
        alternatives = {name for oneof in oneofs for name in oneof["fields"]}
        node: Schema = {"type": "object", "properties": {}, "required": []}
        for field in message.fields:
            node["properties"][field.name], required = self._field(
                field, field.name in alternatives
            )
            node["required"] += [field.name] * required
        if not node["required"]:
            del node["required"]
        node["additionalProperties"] = False
        if oneofs:
            node[schema.ONEOFS] = [oneof["fields"] for oneof in oneofs]
        if self._view is View.INPUT:
            keywords.apply_cel(node, rules)
            for oneof in oneofs:
                if oneof.get("required"):
                    choices = [{"required": [name]} for name in oneof["fields"]]
                    node.setdefault("allOf", []).append({"anyOf": choices})
        return node

    def _field(self, field: DescField, alternative: bool) -> tuple[Schema, bool]:
        """The field's schema, and whether it is required."""
        rules = self._descriptors.options(field, "buf.validate.field")
        if rules.get("ignore") == "IGNORE_ALWAYS" or self._view is View.OUTPUT:
            rules = {}
        node = self._container(field, rules)
        comment = self._comment(field)
        zero = json_forms.unset_value(field)
        if comment:
            node = {"description": comment, **node}
        if self._view is View.INPUT:
            node = self._with_rules(node, rules, zero if json_forms.is_implicit(field) else None)
        if zero is not None and not alternative:
            node[schema.ZERO] = zero
        node[schema.PROTO_NUMBER] = field.number
        node |= self._own_options(field, alternative)
        return node, "default" not in node and not alternative and self._is_required(field, rules)

    def _is_required(self, field: DescField, rules: keywords.Rules) -> bool:
        if rules.get("required") or field.presence.name == "LEGACY_REQUIRED":
            return True
        if not json_forms.is_implicit(field):
            return False
        if isinstance(field.value, DescFieldValueList | DescFieldValueMap):
            least = rules.get("repeated", {}).get("min_items") or rules.get("map", {}).get(
                "min_pairs"
            )
            return bool(int(least or 0)) and "ignore" not in rules
        if json_forms.form_name(element_of(field)) == "bool":
            return self._view is View.OUTPUT or rules.get("bool", {}).get("const", False)
        return self._invents_no_zero

    def _container(self, field: DescField, rules: keywords.Rules) -> Schema:
        element = self._element(element_of(field))
        if isinstance(field.value, DescFieldValueList):
            items = self._with_item_rules(element, rules.get("repeated", {}).get("items", {}))
            return {"type": "array", "items": items}
        if not isinstance(field.value, DescFieldValueMap):
            return element
        key = json_forms.form(field.value.key.name.lower())
        names = _KEY_FORMS.get(key["type"])
        if names is None:
            names = self._with_item_rules(dict(key), rules.get("map", {}).get("keys", {}))
            names = {} if names == key else names
        values = self._with_item_rules(element, rules.get("map", {}).get("values", {}))
        node = {"type": "object", "additionalProperties": values, schema.MAP_KEY: key}
        return node | ({"propertyNames": names} if names else {})

    def _element(self, element: Element) -> Schema:
        if name := json_forms.form_name(element):
            node = json_forms.form(name)
            if self._view is View.INPUT and name in json_forms.PATTERNS:
                node["pattern"] = json_forms.PATTERNS[name]
            if self._view is View.OUTPUT and node.get("maximum", 0) > schema.MAX_EXACT_INTEGER:
                node["type"] = ["integer", "string"]
            return node
        if isinstance(element, DescEnum):
            return json_forms.enum_form(element, unspecified=self._view is View.OUTPUT)
        assert isinstance(element, DescMessage)
        if element in self._shared:
            return {"$ref": f"#/$defs/{self._shared[element]}"}
        return self._message(element)

    def _comment(self, field: DescField) -> str:
        if self._view is View.STRUCTURE:
            return ""
        element, comment = element_of(field), self._descriptors.comment
        if json_forms.form_name(element):
            return comment(field)
        parts = [comment(field) or comment(element)]
        if isinstance(element, DescEnum):
            choices = json_forms.enum_form(element)["enum"]
            meanings = {value.name: comment(value) for value in element.values}
            parts += [f"{name}: {meanings[name]}" for name in choices if meanings[name]]
        return " ".join(filter(None, parts))

    def _with_item_rules(self, node: Schema, rules: keywords.Rules) -> Schema:
        """For a list's items, or a map's keys or values. `required` means nothing there."""
        rules = {name: rule for name, rule in rules.items() if name != "required"}
        return self._with_rules(node, rules, json_forms.zero_of(node))

    def _with_rules(self, node: Schema, rules: keywords.Rules, zero: Any = None) -> Schema:
        if self._view is not View.INPUT or rules.get("ignore") == "IGNORE_ALWAYS":
            return node
        ruled = copy.deepcopy(node) if "ignore" in rules else node
        keywords.apply_rules(ruled, rules)
        if zero is not None and rules.get("required"):
            keywords.forbid_zero(ruled, zero)
        elif zero is not None and "ignore" in rules:  # IGNORE_IF_ZERO_VALUE
            added = {k: v for k, v in ruled.items() if k != "description" and node.get(k) != v}
            if added:
                kept = {k: v for k, v in ruled.items() if k not in added}
                return node | kept | {"anyOf": [{"const": zero}, added]}
        return ruled

    def _own_options(self, field: DescField, alternative: bool) -> Schema:
        options = self._descriptors.options(field, "toolcar.v1.field")
        keys = {
            "error_code": schema.ERROR_CODE,
            "safe_to_record": schema.SAFE_TO_RECORD,
            "from_context": schema.FROM_CONTEXT,
        }
        node = {key: options[option] for option, key in keys.items() if option in options}
        if self._view is View.OUTPUT:
            node.pop(schema.FROM_CONTEXT, None)
        if "default_json" in options:
            place = f"{self._descriptors.place(field)}: default_json of {field.name}"
            if alternative:
                raise SetupError(f"{place} would override its oneof. Remove it.")
            text = options["default_json"].encode()
            try:
                node["default"] = jiter.from_json(
                    text, allow_inf_nan=False, catch_duplicate_keys=True
                )
            except ValueError:
                raise SetupError(f"{place} is not JSON. Quote a string: '\"text\"'.") from None
        return node
