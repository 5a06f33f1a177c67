"""The schema as the validator is given it, which no model is shown."""

import copy

from toolcar.core.references import subschemas
from toolcar.core.schema import CALENDAR, FOREIGN_PATTERN, MAX_EXACT_INTEGER, Schema

# The pattern that a date or time is held to.
NOT_A_NUMBER = "[^0-9.eE+-]|[0-9]-"
_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")


def as_enforced(schema: Schema | bool) -> Schema | bool:
    if any(_changes(node) for _, node in subschemas(schema)):
        schema = copy.deepcopy(schema)
        for _, node in subschemas(schema):
            node |= _changes(node)
    return schema


def is_whole(number: object) -> bool:
    """Whether it is a float that compares with any number as the equal integer does."""
    return isinstance(number, float) and number.is_integer() and abs(number) < MAX_EXACT_INTEGER


def _changes(node: Schema) -> Schema:
    # The validator takes twenty times as long to compare a number with 0.0 as with 0.
    changes: Schema = {bound: int(node[bound]) for bound in _BOUNDS if is_whole(node.get(bound))}
    if CALENDAR in node and "pattern" not in node:
        changes["pattern"] = NOT_A_NUMBER
    if FOREIGN_PATTERN in node:
        changes["pattern"] = ""
    return changes
