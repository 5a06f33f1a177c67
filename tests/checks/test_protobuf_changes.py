"""Changes to real Protobuf contracts."""

import pytest

from harness import PROTO_HEADER
from providers.samples import tool
from toolcar.checks import breaking_changes, snapshot
from toolcar.contracts.proto.compiler import compile_protos
from toolcar.contracts.proto.contract import ProtoContract
from toolcar.contracts.proto.descriptors import Descriptors
from toolcar.providers import export


def version(fields):
    source = f"""{PROTO_HEADER} import "google/protobuf/timestamp.proto";
        message Request {{ {fields} }} message Part {{ int32 n = 1; }}"""
    descriptors = Descriptors(*compile_protos({"a.proto": source.encode()}))
    contract = ProtoContract(descriptors, "test.v1.Request", "test.v1.Part")
    return [tool(contract.input_schema, contract.output_schema, rpc="test.v1.S/Find")]


def ruled(kind, rule):
    return f"{kind} a = 1 [(buf.validate.field).{rule}];"


def required_oneofs(count):
    group = "oneof o{0} {{ option (buf.validate.oneof).required = true; {1} }}"
    members = "".join(f"int32 f{{0}}_{n} = {{0}}{n};" for n in range(5))
    return "".join(group.format(n, members.format(n)) for n in range(1, count + 1))


@pytest.mark.parametrize(
    ("old", "new", "severity"),
    [
        ("int32 a = 1;", "sint32 a = 1;", "error"),
        ("repeated int64 a = 1;", "repeated fixed64 a = 1;", "error"),
        ("map<int32, bool> a = 1;", "map<string, bool> a = 1;", "error"),
        ("string a = 1;", ruled("string", "string.ip = true"), "error"),
        ("bytes a = 1;", ruled("bytes", "bytes.max_len = 4"), "error"),
        ("int32 a = 1;", ruled("int32", 'cel_expression = "this % 2 == 0"'), "error"),
        ("Part a = 1;", ruled("Part", 'cel_expression = "this.n > 0"'), "error"),
        (
            "google.protobuf.Timestamp a = 1;",
            ruled("google.protobuf.Timestamp", "timestamp.gt_now = true"),
            "error",
        ),
        (
            "int32 a = 1;",
            'int32 a = 1; option (buf.validate.message).cel_expression = "this.a > 1";',
            "error",
        ),
        (ruled("bytes", "bytes.max_len = 4"), ruled("bytes", "bytes.max_len = 8"), "warning"),
        (ruled("bytes", "bytes.max_len = 4"), "bytes a = 1;", None),
        ("int32 a = 1;", "// New words.\noptional int32 a = 1; Part b = 2;", None),
        (required_oneofs(8), required_oneofs(8) + "bool more = 1;", None),
    ],
)
def test_a_change(old, new, severity):
    tools = version(new)
    found = breaking_changes(snapshot(version(old)), tools)
    assert {finding.severity for finding in found} == {severity} - {None}
    assert not breaking_changes(export(tools, "json-schema", {}), tools)
