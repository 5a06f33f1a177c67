"""Rules that keep a value from changing on its way into Python. No model is shown them."""

import copy
import sys

from toolcar.core.references import subschemas
from toolcar.core.schema import Schema
from toolcar.reading.shape import CALENDAR, FLOAT, NOT_A_NUMBER

_IMPLIED: dict[str, Schema] = {
    CALENDAR: {"pattern": NOT_A_NUMBER},
    FLOAT: {"minimum": -sys.float_info.max, "maximum": sys.float_info.max},
}
# No integer of fewer digits is too large for a float.
_LONG_NUMBER = b"0" * 309
_DIGITS_AS_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)


def may_overflow(text: str) -> bool:
    """Whether the bounds of a float need checking, which is slow."""
    return _LONG_NUMBER in text.encode(errors="replace").translate(_DIGITS_AS_ZEROS)


def as_enforced(schema: Schema | bool, *, float_bounds: bool = True) -> Schema | bool:
    marks = _IMPLIED.keys() if float_bounds else {CALENDAR}
    if not any(marks & node.keys() for _, node in subschemas(schema)):
        return schema
    schema = copy.deepcopy(schema)
    for _, node in subschemas(schema):
        for mark in marks & node.keys():
            node.update(_IMPLIED[mark] | node)
    return schema
