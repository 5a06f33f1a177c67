import json
import uuid

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from harness import PROTO_HEADER, Sidecar, eventually, write_folder
from toolcar.contracts.json_schema import JsonSchemaContract
from toolcar.core.schema import SAFE_TO_RECORD
from toolcar.core.tool import ReadOptions
from toolcar.recording.format import CallRecord
from toolcar.recording.record.redaction.redactor import Redactor

PROTO = """
import "google/protobuf/timestamp.proto";
service Desk { rpc Book(BookRequest) returns (Booked); }
message BookRequest {
  option (buf.validate.message).cel = {id: "order", expression: "this.first <= this.last"};
  optional string note = 1;
  map<string, string> labels = 2;
  repeated string tags = 3 [(buf.validate.field).repeated.unique = true];
  optional string code = 4 [(buf.validate.field).string = {prefix: "c-", suffix: ".x"}];
  optional string email = 5 [(buf.validate.field).string.email = true];
  optional int32 first = 6;
  optional int32 last = 7;
  google.protobuf.Timestamp at = 8 [(buf.validate.field).timestamp.lt_now = true];
  optional bytes blob = 9;
  optional string user = 10 [(toolcar.v1.field).from_context = "context.user"];
}
message Booked { string text = 1; }
"""
HANDLERS = """
from typing import Any
from toolcar import ErrorCode, ToolError, tool

@tool
def book(**arguments):
    if arguments["note"]:
        raise ToolError(ErrorCode.REJECTED, arguments["note"], reason=arguments["note"])
    return repr(arguments)

@tool
def keep(note: Any = None, labels: dict[str, int] | None = None) -> str:
    return repr(note)
"""
MARKERS = [
    "zqMarker",
    "zq-marker@example.com",
    "https://zqmarker.org/a",
    "秘密の印",
    "7391846205731",
]
marked = st.builds("{}{}".format, st.sampled_from(["", " ", "c-", "{"]), st.sampled_from(MARKERS))
keys = marked | st.sampled_from(["note", "labels", "tags", "code", "email", "first", "at", "user"])
values = st.recursive(
    marked | st.sampled_from([7391846205731, 0.7391846205731, None, True]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
    max_leaves=5,
)
objects = st.dictionaries(keys, values, max_size=3)
whole = objects.map(json.dumps)
texts = whole | objects.map(repr) | whole.map(json.dumps) | whole.map(lambda t: t[:-1]) | marked


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    root = tmp_path_factory.mktemp("desk")
    folder = write_folder(root / "tools", {"a.proto": PROTO_HEADER + PROTO, "a.py": HANDLERS})
    with Sidecar(folder, "--record", root / "live") as sidecar:
        sidecar.file = root / "live"
        yield sidecar


def test_a_marker_anywhere_in_a_call_is_not_in_the_file(desk, calls_in):
    start, sent = len(calls_in(desk.file)), []

    @settings(derandomize=True, deadline=None, max_examples=300, database=None)
    @given(st.sampled_from(["book", "keep", "book", *MARKERS[:1]]), texts, marked)
    @example("book", json.dumps({"note": MARKERS[0]}), MARKERS[0])
    @example("keep", json.dumps({"note": {MARKERS[0]: MARKERS}}), MARKERS[0])
    def send(name, text, marker):
        once = f"{marker}{len(sent)}"
        ids = {"call_id": marker, "run_id": once, "idempotency_key": once}
        sent.append(desk.call(name, text, context={"user": marker, marker: marker}, **ids))

    send()
    eventually(lambda: len(calls_in(desk.file)) == start + len(sent), 60)
    calls = calls_in(desk.file)[start:]
    assert {"OK", "REJECTED", "INVALID_ARGUMENTS", "INVALID_JSON"} <= {c["code"] for c in calls}
    assert not [call for call in calls if call.get("unread", {}).get("kind") == "unredacted"]
    content = json.dumps(calls, ensure_ascii=False).lower() + desk.file.read_text().lower()
    assert not [part for part in ("marker", "秘", "91846205") if part in content]


def test_protobuf_rules_keep_their_verdicts(desk, calls_in):
    start = len(calls_in(desk.file))
    sent = [
        {"code": "c-secret.x", "email": "a.b@example.com", "at": "2020-02-03T04:05:06.5Z"},
        {"code": "secret", "email": "nobody", "at": "2999-01-01T00:00:00Z"},
        {"tags": list("abcdefghij"), "blob": "c2VjcmV0IQ==", "labels": dict.fromkeys("abcdef", "")},
        {"tags": ["same", "same"], "first": 2**40, "blob": "a"},
        {"first": 5, "last": -5},
    ]
    for arguments in sent:
        desk.call("book", arguments)
    eventually(lambda: len(calls_in(desk.file)) == start + len(sent), 60)
    calls = calls_in(desk.file)[start:]
    assert [call["code"] == "OK" for call in calls] == [True, False, True, False, False]
    assert len(calls[2]["arguments"]["labels"]) == 6
    # Whether a draw can keep a rule across fields is up to the key.
    assert not [call for call in calls[:-1] if "verdict_lost" in call]


def redacted(schema, *values, key=b"key"):
    contract = JsonSchemaContract({"properties": {"v": schema}}, {})
    redactor, records = Redactor(contract, ReadOptions(), key), []
    for value in values:
        records.append(CallRecord("tool", "OK", 0, 0))
        redactor.redact(records[-1], json.dumps({"v": value}), None, False)
    return [(json.loads(bytes(r.arguments))["v"], r.verdict_lost) for r in records]


@pytest.mark.parametrize(
    ("schema", "values"),
    [
        ({"pattern": r"^[A-Z]{2,3}-\d+(\.[a-f]+)*$"}, ["AB-12", "ABC-1234.ab.c", "nonsense"]),
        ({"pattern": "^[a-z]+$", "maxLength": 9}, ["secret", "Not Plain", "muchtoolongtext"]),
        ({"pattern": "^[\u4e00-\u9fff]+$"}, ["秘密の印", "秘密印鑑"]),
        ({"type": "integer", "minimum": 1, "exclusiveMaximum": 10**9}, [0, 77777, 10**9, 1.5]),
        ({"type": "number", "exclusiveMinimum": 0, "maximum": 1}, [0.123456, -3, 1.00001]),
        ({"type": "number", "multipleOf": 0.25}, [123456.75, 0.3]),
        ({"type": "array", "uniqueItems": True}, [list(range(500)), [8, 8]]),
        ({"enum": list("abcdefgh")}, ["c", "other"]),
        ({"patternProperties": {"^x-": {}}, "additionalProperties": False}, [{"x-own": 1}]),
    ],
)
def test_a_stand_in_breaks_the_same_rules(schema, values):
    for real, (stand_in, lost) in zip(values, redacted(schema, *values), strict=True):
        assert not lost and stand_in != real, real
        assert not isinstance(real, str | list) or len(stand_in) == len(real)


def test_equal_values_stay_equal_under_one_key_only():
    real = str(uuid.UUID(int=12345, version=4))
    (first, _), (again, _), ([inner], _) = redacted({}, real, real, [real])
    assert first == again == inner != redacted({}, real, key=b"other")[0][0]
    assert uuid.UUID(first).version == 4


def test_a_stand_in_that_cannot_keep_its_verdict_is_marked():
    ((stand_in, lost),) = redacted({"pattern": r"^(\w{4})-\1$"}, "abcd-abcd")
    assert lost and "abcd" not in stand_in


@pytest.mark.parametrize(
    ("schema", "fitting", "misplaced"),
    [
        ({"type": "integer"}, [7, 7.5], ["marker", {"marker": "marker"}, ["marker"]]),
        ({"type": "array", "items": {"type": "string"}}, [["a"]], [[{"marker": 1}]]),
        ({"anyOf": [{"type": "string"}, {"type": "null"}]}, ["a"], [{"a": "marker"}]),
        (
            {"properties": {"a": {}}, "additionalProperties": False},
            [{"a": {"b": [1]}}],
            [{"marker": "marker"}],
        ),
        ({"additionalProperties": {"type": "integer"}}, [{"a": 1}], [{"a": "marker"}]),
    ],
)
def test_a_safe_field_keeps_only_what_belongs_there(schema, fitting, misplaced):
    schema = schema | {SAFE_TO_RECORD: True}
    assert redacted(schema, *fitting) == [(value, False) for value in fitting]
    assert "marker" not in repr(redacted(schema, *misplaced))
