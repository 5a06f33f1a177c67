"""A contract whose types differ from the upstream's."""

import json

import pytest

from toolcar.contracts.proto.compiler import compile_protos
from toolcar.contracts.proto.contract import ProtoContract
from toolcar.contracts.proto.descriptors import Descriptors
from toolcar.core.failure import Failure
from toolcar.executors.grpc.compatibility import Declared, misfits
from toolcar.executors.grpc.messages import read_response, write_request

NESTED = """syntax = "proto3";
import "google/protobuf/any.proto";
import "google/protobuf/wrappers.proto";
service S { rpc Do(M) returns (M); }
message M {
  %s
  M one = 2; repeated M list = 3; map<string, M> by_key = 4; google.protobuf.Any any = 5;
}
"""


def compiled(field):
    return compile_protos({"m.proto": (NESTED % field).encode()})[0]


def read(ours, theirs, reply):
    ours, theirs = (
        ProtoContract(Descriptors(compiled(f)), "M", "M", False) for f in (ours, theirs)
    )
    return json.loads(read_response(ours, write_request(theirs, json.dumps(reply).encode()), 9999))


@pytest.mark.parametrize(
    ("reply", "path"),
    [
        ({"n": 1}, "n"),
        ({"one": {"one": {"n": 1}}}, "one.one.n"),
        ({"list": [{}, {"n": 1}]}, "list[*].n"),
        ({"by_key": {"hush": {"n": 1}}}, "by_key[*].n"),
        ({"any": {"@type": "type.googleapis.com/M", "n": 1}}, "any.n"),
    ],
)
def test_another_wire_type_is_invalid_output_at_any_depth(reply, path):
    with pytest.raises(Failure) as raised:
        read("double n = 1;", "int64 n = 1;", reply)
    assert raised.value.code.name == "INVALID_OUTPUT"
    assert raised.value.log["hint"].startswith(f"{path} does not have its declared type")
    assert '"n"' not in json.dumps(read("", "int64 n = 1;", reply))


def test_a_map_s_values_are_checked():
    with pytest.raises(Failure):
        read("map<string, double> n = 1;", "map<string, int64> n = 1;", {"n": {"a": 1}})


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("float", 0.1),
        ("repeated float", [0.1, -2.5e-7, 3.4028234663852886e38, "NaN"]),
        ("map<string, float>", {"a": 0.1}),
        ("google.protobuf.FloatValue", 0.1),
        ("double", 0.10000000149011612),
    ],
)
def test_a_float_is_as_it_was_written(kind, value):
    field = f"{kind} n = 1;"
    assert read(field, field, {"one": {"n": value}})["one"]["n"] == value


@pytest.mark.parametrize(
    ("ours", "theirs", "fits"),
    [
        ("int32 n = 1", "int64 renamed = 1", True),
        ("string n = 1", "bytes n = 1", True),
        ("string n = 1", "int64 n = 9", True),
        ("int64 n = 1", "string n = 1", False),
        ("int64 n = 1", "sint64 n = 1", False),
        ("double n = 1", "fixed64 n = 1", False),
        ("string n = 1", "M n = 1", False),
        ("string n = 1", "repeated string n = 1", False),
        ("map<string, double> n = 1", "map<string, int32> n = 1", False),
        ("google.protobuf.FloatValue n = 1", "google.protobuf.DoubleValue n = 1", False),
    ],
)
def test_types_are_compared_by_their_encoding(ours, theirs, fits):
    found = misfits("S/Do", Declared(compiled(f"{ours};")), Declared(compiled(f"{theirs};")))
    assert (not list(found)) == fits
