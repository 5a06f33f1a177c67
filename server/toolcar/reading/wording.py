"""Says in few words what a schema expects. Only the schema is ever quoted, never a value."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

import jsonschema_rs

from toolcar.core.failure import MAX_VIOLATIONS, nameable
from toolcar.reading.enforced import NOT_A_NUMBER
from toolcar.reading.problems import Place, Problem
from toolcar.reading.shape import ANY_TYPE, Shape

_MAX_OPTIONS = 30
_TYPES = {
    "string": "a string",
    "integer": "an integer",
    "number": "a number",
    "boolean": "true or false",
    "array": "a list",
    "object": "an object",
    "null": "null",
}
_RULES = {
    "minimum": "must be at least {}",
    "maximum": "must be at most {}",
    "exclusiveMinimum": "must be greater than {}",
    "exclusiveMaximum": "must be less than {}",
    "multipleOf": "must be a multiple of {}",
    "pattern": "must match {}",
    "uniqueItems": "must not repeat an item",
    "minLength": "must be at least {} character{s}",
    "maxLength": "must be at most {} character{s}",
    "minItems": "must contain at least {} item{s}",
    "maxItems": "must contain at most {} item{s}",
    "minProperties": "must contain at least {} key{s}",
    "maxProperties": "must contain at most {} key{s}",
}
_OTHER_RULES = {
    "not": "must not have this form",
    "contains": "must contain an item of the required form",
    "minContains": "must contain more items of the required form",
    "maxContains": "must contain fewer items of the limited form",
    "oneOf": "must fit exactly one of its allowed forms",
    "unevaluatedItems": "has too many items",
}


def one_of(options: Iterable[Any]) -> str:
    words = list(dict.fromkeys(o if isinstance(o, str) and o else json.dumps(o) for o in options))
    listed = ", ".join(words[:_MAX_OPTIONS]) + (", ..." if len(words) > _MAX_OPTIONS else "")
    return listed if len(words) == 1 else f"one of: {listed}"


def rule(keyword: str, setting: Any) -> str:
    """What a keyword of JSON Schema asks. Other kinds of contract word their lengths by it too."""
    return _RULES[keyword].format(setting, s="" if setting == 1 else "s")


def expected(shape: Shape) -> str:
    """Such as "an integer" or "one of: A, B". Null is left out where there is an alternative."""
    branches = shape.alternatives or [shape]
    if all(branch.options for branch in branches):
        return one_of(option for branch in branches for option in branch.options)
    if shape.types == ANY_TYPE:
        return "any value"
    types = shape.types - {"null", "integer" if "number" in shape.types else ""} or shape.types
    return " or ".join(words for name, words in _TYPES.items() if name in types) or "left out"


def wrong_type(shape: Shape, place: Place) -> Problem:
    return place.problem("type", f"must be {expected(shape)}")


def too_large_for_a_float(place: Place) -> Problem:
    return place.problem("format", "must be a number within the range of a 64-bit float")


def missing(shape: Shape, name: str, place: Place) -> Problem:
    field = shape.member(name)
    message = f"is required and must be {expected(field)}"
    return place.child(name, code=field.code).problem("required", message)


def unknown_key(shape: Shape, key: str, place: Place, *, twin: str | None = None) -> Problem:
    """`twin` is the field that the key is a second spelling of."""
    place = place.child(key, named=nameable(key))
    if twin is not None:
        return place.problem("unknown_key", f"repeats {twin} with another value; send it once")
    suggestions = shape.field_names.suggest(key)
    remedy = "rename or remove it" if suggestions else "remove it"
    return place.problem("unknown_key", f"is not a known field; {remedy}", suggestions)


def broken_rules(shape: Shape, value: Any, place: Place) -> Iterator[Problem]:
    """The rules that the value itself breaks, whatever it holds."""
    for keyword, _ in shape.broken(("const", "enum"), value):
        yield place.problem(keyword, f"must be {one_of(shape.options)}")
    for keyword, setting in shape.broken(_RULES, value):
        if setting == NOT_A_NUMBER:
            yield place.problem("format", "must be in ISO 8601 form, such as 2030-01-31")
        else:
            yield place.problem(keyword, rule(keyword, setting))


def other_rules(shape: Shape, value: Any, place: Place) -> list[Problem]:
    """The validator's first objection, for the rare keywords that the walk does not explain."""
    try:
        shape.validator.validate(value)
    except jsonschema_rs.ValidationError as error:
        kind = error.kind
        if kind.name == "unevaluatedProperties" and not error.instance_path:
            return [unknown_key(shape, key, place) for key in kind.value[: MAX_VIOLATIONS + 1]]
        return [place.problem(kind.name, _OTHER_RULES.get(kind.name, "must fit its schema"))]
    return []


def ambiguous(shape: Shape, place: Place) -> Problem:
    return place.problem("ambiguous", f"has several readings; it must be {expected(shape)}")


def wrong_tag(shape: Shape, tag: str, value: dict[str, Any], place: Place) -> Problem:
    options = one_of(o for branch in shape.alternatives for o in branch.member(tag).options)
    return place.child(tag).problem("enum" if tag in value else "required", f"must be {options}")


def no_branch(shape: Shape, firsts: Iterable[Problem], place: Place) -> Problem:
    """Sum up the first problem of each branch of a union."""
    if all(branch.options for branch in shape.alternatives):
        return place.problem("enum", f"must be {expected(shape)}")
    needs = dict.fromkeys(_need(problem, place) for problem in firsts)
    return place.problem("anyOf", f"fits no allowed form: {'; or '.join(list(needs)[:5])}")


def _need(problem: Problem, place: Place) -> str:
    field, broken, message = problem.violation
    if broken == "unknown_key":  # The key is the model's text, which no message may hold.
        return "must have only known fields"
    # An inner union is not spelt out, or the message would double at each level.
    message = "must fit its schema" if broken == "anyOf" else message
    return message if problem.path == place.path else f"{field} {message}"
