import collections
import types

import pytest

from toolcar.contracts.proto.compiler import compile_protos
from toolcar.contracts.proto.contract import ProtoContract
from toolcar.contracts.proto.descriptors import Descriptors
from toolcar.core.failure import SetupError
from toolcar.shaping import BadResult, message_shaper
from toolcar.shaping.allowlist import fields_schema, narrowed_shaper, schema_shaper

RECORD = {"type": "object", "properties": {"id": {"type": "integer"}}}
RAW = {"id": 1, "secret": 2}


def test_a_pattern_declares_only_the_keys_that_match_it():
    shape = schema_shaper({"patternProperties": {"^a": RECORD, "^b": True}})
    assert shape({"a1": RAW, "b1": RAW, "c1": RAW}) == {"a1": {"id": 1}, "b1": RAW}


@pytest.mark.parametrize("other", [{"type": "array"}, {"const": None}, {"enum": ["none"]}])
def test_a_branch_that_is_no_object_does_not_open_a_record(other):
    assert schema_shaper({"anyOf": [RECORD, other]})(RAW) == {"id": 1}


def test_a_free_object_does_not_open_a_list_of_records():
    shape = schema_shaper({"anyOf": [{"type": "array", "items": RECORD}, {"type": "object"}]})
    assert (shape([RAW]), shape(RAW)) == ([{"id": 1}], RAW)


def test_a_part_that_tolerates_other_keys_does_not_declare_them():
    assert schema_shaper({"allOf": [RECORD, {"additionalProperties": True}]})(RAW) == {"id": 1}


def test_no_output_fields_let_nothing_through():
    assert schema_shaper(fields_schema([]))(RAW) == {}


@pytest.mark.parametrize(
    ("reference", "mark"), [("#record", {"$anchor": "record"}), ("urn:a:b", {"$id": "urn:a:b"})]
)
def test_a_reference_by_name_is_followed(reference, mark):
    schema = {"properties": {"a": {"$ref": reference}}, "$defs": {"Record": RECORD | mark}}
    assert schema_shaper(schema)({"a": RAW}) == {"a": {"id": 1}}


def test_output_fields_narrow_a_schema_that_is_still_checked():
    schema = {"properties": {"items": {"type": "array", "items": RECORD}, "total": {}}}
    shape, _ = narrowed_shaper(schema_shaper(schema), schema, ["items[].id"])
    assert shape({"items": [RAW], "total": 1}) == {"items": [{"id": 1}]}
    with pytest.raises(BadResult):
        shape({"items": [{"id": "a"}]})
    with pytest.raises(SetupError, match="idd"):
        narrowed_shaper(shape, schema, ["items[].idd"])


def shaper_of(fields):
    source = f"""
        syntax = "proto3";
        import "google/protobuf/struct.proto";
        message Row {{ optional int32 id = 1; optional int32 count = 2; }}
        message Out {{ {fields} }}
    """
    descriptors = Descriptors(compile_protos({"a.proto": source.encode()})[0])
    return message_shaper(ProtoContract(descriptors, "Row", "Out").output_schema)


@pytest.mark.parametrize("kind", ["Row", "map<string, int32>", "google.protobuf.Struct"])
def test_a_bare_dict_for_the_only_field_is_not_silently_lost(kind):
    shape = shaper_of(f"{kind} only = 1;")
    assert shape({"only": {"id": 1}, "secret": 2}) == {"only": {"id": 1}}
    assert shape({"only": None, "secret": 2}) == shape({})
    with pytest.raises(BadResult, match="has no `only`"):
        shape({"id": 1})


class Lazy:
    id = 1

    @property
    def line_items(self):
        return self.connection.load()


@pytest.mark.parametrize(
    ("result", "words"),
    [
        ({"id": 1, "lineItems": [1]}, "`lineItems` is there"),
        (TimeoutError(), "this TimeoutError is not"),
        ({"row": (lambda: None)}, "row must be a dict"),
        (Lazy(), "line_items is a property that raised"),
        ({"by_id": {1: 1, "1": 2}}, "two spellings"),
    ],
)
def test_a_mistaken_result_does_not_pass_for_an_empty_one(result, words):
    shape = shaper_of(
        "optional int32 id = 1; repeated int32 line_items = 2;"
        " Row row = 3; map<int32, int32> by_id = 4;"
    )
    assert shape({"line_items": None, "lineItems": [1]}) == shape({})
    assert shape(types.SimpleNamespace(id=None)) == shape({})
    with pytest.raises(BadResult, match=words):
        shape(result)


def test_a_named_tuple_has_no_field_called_count():
    row = collections.namedtuple("Row", "id")(1)
    assert shaper_of("repeated Row rows = 1;")([row]) == {"rows": [{"id": 1}]}


def test_a_reference_is_relative_to_the_nearest_id():
    inner = {"$id": "urn:a:b", "$ref": "#/$defs/Row", "$defs": {"Row": RECORD}}
    schema = {"properties": {"a": inner}, "$defs": {"Row": {}}}
    assert schema_shaper(schema)({"a": RAW}) == {"a": {"id": 1}}


@pytest.mark.parametrize("reference", ["#/$defs/Absent", "#absent", "other.json", "#/$ref"])
def test_a_reference_that_leads_nowhere_stops_start_up(reference):
    with pytest.raises(SetupError, match="cannot be followed"):
        schema_shaper({"$ref": reference})
