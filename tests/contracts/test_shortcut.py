"""The shortcut never lets through a request that the conversion or protovalidate would refuse."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from protobuf import message_from_json_value

from contracts.random_protos import CALLS, fields, load, source_of
from toolcar.contracts.proto.shortcut import build_shortcut
from toolcar.core.codes import ErrorCode
from toolcar.core.failure import Failure, SetupError
from toolcar.core.tool import ReadOptions
from toolcar.reading import Reader

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=20)

PIECES = [*"ab1^$|()?*+.-", "[a-c]", "[^a]", "[a-]", "[a--b]", "{2}", "{1,}", "{,2}", "(?i)"]
PIECES += [r"\d", r"\w", r"\s", r"\b", r"\.", r"[\w.-]", r"[\d-a]"]
TEXTS = ["", "a", "A", "b", "ab", "aa", "a\n", "\n", "\r", "1", "\u0663", "\xe9", "\xa0", ".", "-"]


def check(declarations, calls):
    """Return the calls that took the shortcut."""
    try:
        (contract,) = load(source_of(declarations))
    except SetupError:
        return []
    descriptors, reader = contract.descriptors, Reader(contract.structure)
    surely_valid = build_shortcut(descriptors, contract.request)
    readings = [reader.read(json.dumps(call), ReadOptions(repair=False)) for call in calls]
    passed = [value for value, _, problems in readings if not problems and surely_valid(value)]
    for value in passed:
        message = message_from_json_value(contract.request.type, value)
        assert not descriptors.validator(message.desc()).collect_violations(message), value
    return passed


@seeded
@given(fields(), st.booleans())
def test_any_rules(field, nested):
    if nested:
        check(f"message M {{ {field} }} repeated M m = 1;", [{"m": [call]} for call in CALLS])
    else:
        check(field, CALLS)


@seeded
@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=5).map("".join), min_size=1, max_size=2))
def test_any_pattern(patterns):
    rule = f"(buf.validate.field).string.pattern = {json.dumps('|'.join(patterns))}"
    check(f"string a = 1 [{rule}];", [{"a": text} for text in TEXTS])


@pytest.mark.parametrize(
    ("declarations", "taken", "left"),
    [
        (
            r'string a = 1 [(buf.validate.field).string.pattern = "^[A-Z]{2}-\\d+$"];',
            {"a": "AB-1"},
            {"a": "AB-\u0663"},
        ),
        ("repeated double a = 1 [(buf.validate.field).repeated.max_items = 1];", {}, {"a": [1, 2]}),
        (
            "enum E { option allow_alias = true; NO = 0; OFF = 0; ON = 1; }"
            " E a = 1 [(buf.validate.field).required = true];",
            {"a": "ON"},
            {"a": "OFF"},
        ),
        ("float a = 1;", {"a": 0.1}, {"a": 1e39}),
        (
            "optional float a = 1 [(buf.validate.field).float.gte = 123456792];",
            {},
            {"a": 123456791},
        ),
        ("google.protobuf.Timestamp a = 1;", {}, {"a": "2030-02-30T00:00:00Z"}),
        ("optional bytes a = 1;", {}, {"a": "?"}),
        ("google.protobuf.Struct a = 1;", {}, {"a": {"n": 10**400}}),
        (
            "oneof o { option (buf.validate.oneof).required = true; int32 a = 1; In b = 2; }",
            {"b": {"a": 0}},
            {"b": {}},
        ),
        (
            "message M { option (buf.validate.message).cel_expression = 'false'; } M a = 1;",
            {},
            {"a": {}},
        ),
        ("In a = 1 [(buf.validate.field).cel_expression = 'false'];", {}, {"a": {}}),
        (
            "google.protobuf.Int32Value a = 1 [(buf.validate.field).int32.gt = 0];",
            {"a": 1},
            {"a": 0},
        ),
        (
            "map<int32, bool> a = 1 [(buf.validate.field).map.keys.int32.gt = 0];",
            {},
            {"a": {"0": True}},
        ),
    ],
)
def test_only_a_request_that_holds_something_hard_is_converted(declarations, taken, left):
    assert check(declarations, [taken, left]) == [taken]


@pytest.mark.parametrize("rule", ["string: {pattern: '('}", "duration: {gt: {seconds: 1}}"])
def test_a_rule_that_is_ignored_need_not_make_sense(rule):
    ignored = f"{{ignore: IGNORE_ALWAYS, {rule}}}"
    declarations = f"""
        int32 a = 1 [(buf.validate.field) = {ignored}];
        repeated string b = 2 [(buf.validate.field).repeated.items = {ignored}];
    """
    assert check(declarations, [{"a": 1, "b": ["x"]}])


def test_a_raised_limit_lets_nothing_nest_deeper_than_a_message_can():
    (contract,) = load(source_of("In a = 1;"))
    deepest = '{"a":' * 99 + "{}" + "}" * 99
    written, _ = contract.read(deepest, {}, ReadOptions(max_depth=200))
    assert contract.request.type.from_json(written)
    with pytest.raises(Failure) as caught:
        contract.read(f'{{"a": {deepest}}}', {}, ReadOptions(max_depth=200))
    assert caught.value.code == ErrorCode.ARGUMENTS_TOO_LARGE
