"""Compares the rules on one value, leaving aside the values below it."""

import math
from collections.abc import Iterator
from fractions import Fraction
from itertools import combinations
from typing import Any

import jsonschema_rs
import msgspec

from toolcar.core.schema import ONEOFS, Schema
from toolcar.providers.schemas.walk import nodes

# The rules that apply to each type. A value of another type passes them.
_NUMERIC = ("minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum", "multipleOf")
_OF_TYPE = {
    "integer": _NUMERIC,
    "number": _NUMERIC,
    "string": ("minLength", "maxLength", "pattern", "format", "contentEncoding"),
    "array": (
        *("minItems", "maxItems", "uniqueItems", "unevaluatedItems"),
        *("contains", "minContains", "maxContains"),
    ),
    "object": (
        *("minProperties", "maxProperties", "propertyNames", "patternProperties"),
        *("dependentRequired", "dependentSchemas", "unevaluatedProperties"),
    ),
}
_OF_ANY = ("enum", "const", "not", "if", "then", "else", "allOf")
_FORMATS_OF_ANY_TEXT = ("password", "path")


def as_json(value: Any) -> str:
    return msgspec.json.encode(value).decode()


def refused(values: list[Any], form: Schema) -> list[Any]:
    if any("$ref" in node for node in nodes(form)):  # A form has no definitions to look in.
        return []
    validator = jsonschema_rs.validator_for(form)
    return [value for value in values if not validator.is_valid(value)]


def tighter_rules(sent: Schema, taken: Schema) -> Iterator[tuple[str, bool]]:
    """Each rule of `taken` that a value of `sent` may break, and whether that is certain."""
    kind = sent.get("type", "")
    if kind in ("null", "boolean") and not taken.keys() & {"enum", "const"}:
        return
    for keyword in (*_OF_TYPE.get(kind, () if kind else sum(_OF_TYPE.values(), ())), *_OF_ANY):
        if keyword not in taken or (keyword in sent and sent[keyword] == taken[keyword]):
            continue
        rule = taken[keyword]
        if keyword.lower().endswith(("minimum", "maximum")):
            sign = 1 if keyword.lower().endswith("minimum") else -1
            tighter = _edge({keyword: rule}, sign, kind) > _edge(sent, sign, kind)
        elif keyword.startswith("min"):
            tighter = rule > sent.get(keyword, 0)
        elif keyword.startswith("max"):
            tighter = rule < sent.get(keyword, math.inf)
        elif keyword == "multipleOf":
            step = sent.get(keyword, 1 if kind == "integer" else None)
            tighter = step is None or Fraction(str(step)) % Fraction(str(rule)) != 0
        elif keyword == "format" and rule in _FORMATS_OF_ANY_TEXT:
            continue
        elif keyword == "uniqueItems":
            tighter = rule
        elif keyword == "dependentSchemas" and all(map(_only_excludes, rule.values())):
            continue  # Judged by `exclusive_pairs`.
        else:
            # Whether one pattern or subschema takes in another is not decided here.
            yield keyword, keyword not in sent or keyword == "format"
            continue
        if tighter:
            yield keyword, True


def exclusive_pairs(form: Schema) -> set[tuple[str, ...]]:
    """The properties that exclude each other, as a contract has them or as an export does."""
    groups = list(form.get(ONEOFS, ()))
    for name, rule in form.get("dependentSchemas", {}).items():
        if _only_excludes(rule):
            groups += [[name, other] for other in rule["properties"]]
    return {pair for group in groups for pair in combinations(sorted(group), 2)}


def _only_excludes(rule: Schema) -> bool:
    forbidden = rule.get("properties", {}).values()
    return rule.keys() == {"properties"} and all(each == {"not": {}} for each in forbidden)


def _edge(form: Schema, sign: int, kind: str) -> tuple[float, bool]:
    """The lower bound, or the upper one negated, and whether it is open. Greater is tighter."""
    keywords = _NUMERIC[:2] if sign > 0 else _NUMERIC[2:4]
    edges = [(sign * form[key], key.startswith("exclusive")) for key in keywords if key in form]
    if kind == "integer":
        edges = [(math.floor(at) + 1 if is_open else math.ceil(at), False) for at, is_open in edges]
    return max(edges, default=(-math.inf, False))
