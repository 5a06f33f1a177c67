"""Spares most requests their conversion to a message, which costs as much as all else together.

Simple rules mean the same in JSON Schema. A request that fits the schema written here is sure to
convert and to keep every rule. One that does not fit may be valid all the same, since nothing fits
a rule that is not simple: protovalidate is then asked, and it alone ever refuses a request.
"""

import re
from collections.abc import Callable
from typing import Any

import jsonschema_rs
from protobuf import DescEnum, DescField, DescFieldValueList, DescFieldValueMap, DescMessage

from toolcar.contracts.proto import json_forms, keywords
from toolcar.contracts.proto.descriptors import Descriptors, Element, element_of, reachable
from toolcar.contracts.proto.keywords import Rules
from toolcar.core.schema import MAX_EXACT_INTEGER, PROTO_TYPE, Schema
from toolcar.reading.enforced import as_enforced, is_whole

_NOTHING: Schema = {"not": {}}
_MAX_EXACT_FLOAT = 2**24
_BOUNDS = {"gt", "gte", "lt", "lte"}
_CHOICES = {"const", "in", "not_in"}
_TEXTS = {"len", "min_len", "max_len", "prefix", "suffix", "contains", "not_contains"}
# By a value's JSON type.
_SIMPLE = {
    "integer": _BOUNDS | _CHOICES,
    "boolean": {"const"},
    "string": _CHOICES | _TEXTS,
    "array": {"min_items", "max_items"},
    "object": {"min_pairs", "max_pairs"},
}
# They ask nothing of a value that JSON can write, or what they hold is looked at separately.
_HARMLESS = {"example", "finite", "defined_only", "items", "keys", "values"}
# The part of their syntax that RE2 and JSON Schema read alike.
_CLASS = r"\[(?:[^\W_]-[^\W_]|[\w.@ ]|\\[dw.])++-?\]"
_ATOM = rf"[\w@:/, -]|\\[dw.+]|{_CLASS}|\)"
_TIMES = r"[?*+]|(?<!\))\{(?:0|[1-9]\d?)(?:,(?:[1-9]\d?)?)?\}"
_SIMPLE_PATTERN = re.compile(rf"(?:[$^|(]|(?:{_ATOM})(?:{_TIMES})?)*+", re.ASCII)


def build_shortcut(descriptors: Descriptors, root: DescMessage) -> Callable[[Any], bool]:
    """The test takes arguments in JSON whose structure is known to be valid."""
    messages = filter(json_forms.is_ordinary_message, reachable(root))
    definitions = {message.type_name: _message(descriptors, message) for message in messages}
    return _validator(as_enforced({**_element(root, {}), "$defs": definitions}))


def _validator(schema: Schema | bool) -> Callable[[Any], bool]:
    linear = jsonschema_rs.RegexOptions()
    return jsonschema_rs.Draft202012Validator(schema, pattern_options=linear, offline=True).is_valid


def _message(descriptors: Descriptors, message: DescMessage) -> Schema:
    if descriptors.options(message, "buf.validate.message"):
        return _NOTHING
    properties, required = {}, []
    for field in message.fields:
        rules = _in_force(descriptors.options(field, "buf.validate.field"))
        own, contents = _field(field, rules)
        zero = json_forms.unset_value(field) if json_forms.is_implicit(field) else None
        if zero is not None and rules.get("required"):
            own = _all_of([own, {"not": {"enum": _spellings(field, zero)}}])
        if own or contents:
            properties[field.name] = _all_of([own, contents])
        # Without presence, a field that is left out is held to its rules as a zero.
        if rules.get("required") or (own and zero is not None and not _validator(own)(zero)):
            required.append(field.name)
    choices = [
        {"anyOf": [{"required": [field.name]} for field in oneof.fields]}
        for oneof in message.oneofs
        if descriptors.options(oneof, "buf.validate.oneof")
    ]
    return _all_of([{"properties": properties, "required": required}, *choices])


def _in_force(rules: Rules) -> Rules:
    """Start-up has not compiled the others, so they need not even make sense."""
    return {} if rules.get("ignore") == "IGNORE_ALWAYS" else rules


def _spellings(field: DescField, zero: Any) -> list[Any]:
    enum = element_of(field)
    aliases = [v.name for v in enum.values if not v.number] if isinstance(enum, DescEnum) else []
    return [zero, *aliases]


def _field(field: DescField, rules: Rules) -> tuple[Schema, Schema]:
    """What a field itself must fit, and what must hold for its items, entries or fields."""
    element = element_of(field)
    if isinstance(field.value, DescFieldValueList):
        items = _element(element, rules.get("repeated", {}).get("items", {}))
        return _rules({"type": "array"}, rules), {"items": items} if items else {}
    if isinstance(field.value, DescFieldValueMap):
        inner = rules.get("map", {})
        keys = _element(field.value.key, inner.get("keys", {}))
        if keys and json_forms.form_name(field.value.key) != "string":
            keys = _NOTHING  # JSON has such a key as text.
        values = _element(element, inner.get("values", {}))
        entries = {"propertyNames": keys, "additionalProperties": values}
        return _rules({"type": "object"}, rules), {k: v for k, v in entries.items() if v}
    node = _element(element, rules)
    return ({}, node) if isinstance(element, DescMessage) else (node, {})


def _element(element: Element, rules: Rules) -> Schema:
    name = json_forms.form_name(element)
    if isinstance(element, DescEnum) and name is None:
        return _rules(json_forms.enum_form(element, unspecified=True), rules)
    if isinstance(element, DescMessage) and name is None:
        return _all_of([{"$ref": f"#/$defs/{element.type_name}"}, _rules({}, rules)])
    if name == "float":
        in_range = {"minimum": -MAX_EXACT_INTEGER, "maximum": MAX_EXACT_INTEGER}
        # `required` would be broken by a number that is rounded to zero.
        asked = _NOTHING if rules.get("required") else _rules(json_forms.form(name), rules)
        return _all_of([in_range, asked])
    # Only the conversion can tell whether bytes, or a well-known type such as a time, are valid.
    if name is None or name == "bytes" or not name.islower():
        return _NOTHING
    return _rules(json_forms.form(name), rules)


def _rules(form: Schema, rules: Rules) -> Schema:
    """Each rule is a schema of its own, so that none can replace or loosen another."""
    parts = []
    for kind, group in _in_force(rules).items():
        if kind in ("required", "ignore"):  # `ignore` only ever lets more through.
            continue
        if not isinstance(group, dict):  # CEL
            return _NOTHING
        for rule in group.keys() - _HARMLESS:
            if not _is_simple(form, rule, group[rule]):
                return _NOTHING
            part = dict(form)
            keywords.apply_rules(part, {kind: {rule: group[rule]}})
            parts.append({k: v for k, v in part.items() if k not in form or v != form[k]})
    return _all_of(parts)


def _is_simple(form: Schema, rule: str, setting: Any) -> bool:
    if rule == "pattern":
        return bool(_SIMPLE_PATTERN.fullmatch(setting))
    if form.get("type") == "number":
        if form[PROTO_TYPE] == "double":
            return rule in _BOUNDS and is_whole(setting)
        # Rounding to 32 bits may bring a number onto its bound, but never past it.
        return rule in ("gte", "lte") and is_whole(setting) and abs(setting) <= _MAX_EXACT_FLOAT
    return rule in _SIMPLE.get(form.get("type", ""), ())


def _all_of(parts: list[Schema]) -> Schema:
    parts = [part for part in parts if part]
    return {"allOf": parts} if len(parts) > 1 else parts[0] if parts else {}
