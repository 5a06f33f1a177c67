import json

import pytest
from msgspec import Raw
from msgspec.structs import replace

from toolcar.core.schema import WORDED_RULES
from toolcar.recording.format import Breach, CallRecord, ToolInfo
from toolcar.recording.headers import make_header
from toolcar.recording.report.blind_spots import BlindSpots

INTEGER, STRING = {"type": "integer"}, {"type": "string"}
CALL = CallRecord("t", "OK", 0, 0, arguments=Raw(b'{"rows": [{"x": 1}]}'))


def header(rule):
    rows = {"type": "array", "items": {"$ref": "#/$defs/Row"}}
    row = {"properties": {"x": rule, "rows": rows}}
    schema = {"properties": {"rows": rows}, "$defs": {"Row": row}}
    info = ToolInfo(hash=json.dumps(rule), timeout=1, side_effects=False, schema=schema)
    return replace(make_header("replay", "id", [], {}), tools={"t": info})


def counts(old, new, *calls):
    spots = BlindSpots(header(old), header(new))
    for call in calls:
        spots.add(call, call)
    return {spot.field: spot.calls for spot in spots.found()}


@pytest.mark.parametrize(
    ("loose", "tight"),
    [
        (INTEGER | {"maximum": 9}, INTEGER | {"exclusiveMaximum": 9}),
        (INTEGER, INTEGER | {"multipleOf": 5}),
        (STRING, STRING | {"pattern": "^a"}),
        (STRING, STRING | {"format": "email"}),
        (STRING | {"enum": ["a", "b"]}, STRING | {"enum": ["a"]}),
        (INTEGER, INTEGER | {WORDED_RULES: ["Must satisfy: this < 9"]}),
        ({"anyOf": [INTEGER, STRING]}, {"anyOf": [INTEGER | {"minimum": 0}, STRING]}),
    ],
)
def test_only_a_tighter_rule_on_a_stand_in_is_named(loose, tight):
    others = [
        replace(CALL, arguments=Raw(b'{"rows": [{}]}')),
        replace(CALL, safe=("rows",)),
        replace(CALL, code="INVALID_ARGUMENTS", violations=(Breach("y", "required"),)),
    ]
    assert counts(loose, tight, CALL, CALL, *others) == {"rows[*].x": 2}
    assert counts(tight, loose, CALL) == {}
    assert counts(tight, tight | {"description": "Reworded."}, CALL) == {}


def test_a_field_of_a_recursive_type_counts_at_any_depth():
    deep = replace(CALL, arguments=Raw(b'{"rows": [{"rows": [{"rows": [{"x": 1}]}]}]}'))
    assert counts(INTEGER, INTEGER | {"maximum": 9}, deep) == {"rows[*].x": 1}


def test_a_length_can_be_judged():
    assert counts(STRING, STRING | {"maxLength": 3, "default": "a"}, CALL) == {}
