"""Says protovalidate's rules in JSON Schema, for the model. protovalidate still enforces them."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import jiter

from toolcar.contracts.proto.json_forms import shortest_float
from toolcar.core.schema import ENUM_NUMBERS, PROTO_TYPE, WORDED_RULES, Schema

Rules = Mapping[str, Any]

_BOUNDS = {"gt": "exclusiveMinimum", "gte": "minimum", "lt": "exclusiveMaximum", "lte": "maximum"}
_COUNTS = {
    "min_items": "minItems",
    "max_items": "maxItems",
    "min_pairs": "minProperties",
    "max_pairs": "maxProperties",
}
_LENGTHS = {"len": ["minLength", "maxLength"], "min_len": ["minLength"], "max_len": ["maxLength"]}
_FORMATS = {name: name for name in ("email", "hostname", "ipv4", "ipv6", "uri", "uuid")}
_FORMATS["uri_ref"] = "uri-reference"
_PATTERNS = {"prefix": "^{}", "suffix": "{}$", "contains": "{}"}
_SPECIAL = re.compile(r"[\\^$.|?*+()\[\]{}]")
# RE2 has these. JSON Schema's patterns are ECMAScript's, which refuses or misreads them.
_ONLY_RE2 = re.compile(r"\(\?[imsUP-]|\[:\^?[a-z]+:\]|\\(?:[AzQCpP]|x\{)")
_NUMBER_TYPES: dict[str, Callable[[Any], float]] = {"double": float, "float": shortest_float}
_SILENT = {"finite", "defined_only", "example", "items", "keys", "values", "strict"}
_WORDS = {
    "gt": "Greater than {}.",
    "gte": "At least {}.",
    "lt": "Less than {}.",
    "lte": "At most {}.",
    "lt_now": "In the past.",
    "gt_now": "In the future.",
    "within": "Within {} of now.",
    "const": "Exactly {}.",
    "in": "One of {}.",
    "not_in": "None of {}.",
    "pattern": "Matches /{}/.",
    **dict.fromkeys(["len", "len_bytes"], "Exactly {} bytes."),
    **dict.fromkeys(["min_len", "min_bytes"], "At least {} bytes."),
    **dict.fromkeys(["max_len", "max_bytes"], "At most {} bytes."),
}


def apply_rules(node: Schema, rules: Rules) -> None:
    """Add a field's rules to its schema: as keywords where they fit, or else as sentences."""
    for group in rules.values():
        if isinstance(group, dict):
            worded = _apply_numeric(node, group) if _is_numeric(node) else group
            for rule, value in worded.items():
                if rule not in _SILENT and value is not False and not _apply(node, rule, value):
                    _add_worded(node, _words(rule, value))
            if node.get(PROTO_TYPE) == "string" and "example" in group:
                node["examples"] = group["example"]
            if node.get("type") == "boolean" and "const" in group:
                node["const"] = group["const"]
    apply_cel(node, rules)


def apply_cel(node: Schema, rules: Rules) -> None:
    for rule in rules.get("cel", ()):
        _add_worded(node, f"Must satisfy: {rule.get('expression')}", rule.get("message", ""))
    for expression in rules.get("cel_expression", ()):
        _add_worded(node, f"Must satisfy: {expression}")


def _add_worded(node: Schema, rule: str, message: str = "") -> None:
    node[WORDED_RULES] = [*node.get(WORDED_RULES, ()), rule]
    add_sentence(node, message or rule)


def forbid_zero(node: Schema, zero: Any) -> None:
    """`required` on a field without presence means that it is not empty, zero or false."""
    keyword = {"string": "minLength", "array": "minItems", "object": "minProperties"}
    if "enum" in node:
        node["enum"] = [name for name in node["enum"] if name != zero]
    elif node["type"] in keyword:
        node[keyword[node["type"]]] = max(1, node.get(keyword[node["type"]], 0))
    elif node["type"] == "boolean":
        _constrain(node, "const", True)
    elif node.get("minimum", 0) <= 0 and node.get("exclusiveMinimum", -1) < 0:
        _constrain(node, "not", {"const": 0})


def add_sentence(node: Schema, sentence: str) -> None:
    sentence = sentence[:1].upper() + sentence[1:] + "." * (not sentence.endswith("."))
    node["description"] = f"{node.get('description', '')} {sentence}".strip()


def _is_numeric(node: Schema) -> bool:
    return node.get("type") in ("integer", "number")


def _apply_numeric(node: Schema, group: Rules) -> Rules:
    """Apply the rules of a number, and return the others."""
    number = _NUMBER_TYPES.get(node[PROTO_TYPE], int)
    finite = {r: v for r, v in group.items() if not re.search("Infinity|NaN", str(v))}
    bounds = {_BOUNDS[rule]: number(value) for rule, value in finite.items() if rule in _BOUNDS}
    low = [value for keyword, value in bounds.items() if "inimum" in keyword]
    high = [value for keyword, value in bounds.items() if "aximum" in keyword]
    if low and high and low > high:  # protovalidate's way to exclude a range
        node["anyOf"] = [{keyword: value} for keyword, value in bounds.items()]
    else:
        for keyword, value in bounds.items():
            node.pop(keyword.removeprefix("exclusive").lower(), None)
            node[keyword] = value
    if "const" in finite:
        node["const"] = number(finite["const"])
    if "in" in finite:
        node["enum"] = list(map(number, finite["in"]))
    if "not_in" in finite:
        node["not"] = {"enum": list(map(number, finite["not_in"]))}
    return {r: v for r, v in group.items() if r not in (*_BOUNDS, "const", "in", "not_in")}


def _apply(node: Schema, rule: str, value: Any) -> bool:
    if ENUM_NUMBERS in node and rule in ("const", "in", "not_in"):
        listed = value if isinstance(value, list) else [value]
        wanted, numbers = rule != "not_in", node[ENUM_NUMBERS]
        node["enum"] = [name for name in node["enum"] if (numbers[name] in listed) == wanted]
    elif rule in _COUNTS:
        node[_COUNTS[rule]] = int(value)
    elif rule == "unique":
        node["uniqueItems"] = True
    else:
        return node.get("type") == "boolean" or (
            node.get(PROTO_TYPE) == "string" and _apply_string(node, rule, value)
        )
    return True


def _apply_string(node: Schema, rule: str, value: Any) -> bool:
    if rule in _LENGTHS:
        for keyword in _LENGTHS[rule]:
            _constrain(node, keyword, int(value))
    elif rule in _FORMATS:
        node["format"] = _FORMATS[rule]
    elif rule in _PATTERNS:
        _constrain(node, "pattern", _PATTERNS[rule].format(_SPECIAL.sub(r"\\\g<0>", value)))
    elif rule == "not_contains":
        _constrain(node, "not", {"pattern": _SPECIAL.sub(r"\\\g<0>", value)})
    elif rule == "not_in":
        _constrain(node, "not", {"enum": value})
    elif rule == "in":
        _constrain(node, "enum", value)
    elif rule == "const" or (rule == "pattern" and not _ONLY_RE2.search(value)):
        _constrain(node, rule, value)
    else:
        return False
    return True


def _constrain(node: Schema, keyword: str, value: Any) -> None:
    if keyword in node:
        node.setdefault("allOf", []).append({keyword: value})
    else:
        node[keyword] = value


def _words(rule: str, value: Any) -> str:
    text = value if isinstance(value, str) else jiter.to_json(value).decode()
    if rule in _WORDS:
        return _WORDS[rule].format(text)
    name = rule.strip("[]").rpartition(".")[2].replace("_", " ")
    return f"Must be a valid {name}" if value is True else f"{name}: {text}"
