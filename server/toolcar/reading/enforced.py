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


def as_enforced(schema: Schema | bool) -> Schema | bool:
    if not any(_IMPLIED.keys() & node.keys() for _, node in subschemas(schema)):
        return schema
    schema = copy.deepcopy(schema)
    for _, node in subschemas(schema):
        for mark in _IMPLIED.keys() & node.keys():
            node.update(_IMPLIED[mark] | node)
    return schema
