"""What Pydantic alone would silently change, and the ways in which people declare tools."""

import json
from pathlib import Path

import pytest

from harness import Sidecar


@pytest.fixture(scope="module")
def habits():
    with Sidecar(Path(__file__).parent / "habits", "--breaker-failures", 0) as sidecar:
        yield sidecar


def definition(habits, name):
    return next(each for each in habits.client.list_tools().definitions if each["name"] == name)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ('{"amount": 19.5}', "19.5"),
        ('{"amount": 12345678901234567.89}', "12345678901234567.89"),
        ('{"amount": 0.10000000000000000001,}', "0.10000000000000000001"),
        ('{"amounts": [1, 1e-400], "ratio": 0.10000000000000000001}', "1 1E-400 0.1"),
        ('{"amounts": [9007199254740993e0]}', "9007199254740993"),
    ],
)
def test_a_decimal_keeps_all_its_digits(habits, text, shown):
    assert habits.call("show", text).value == shown


@pytest.mark.parametrize("arguments", [{"when": 20300131}, {"when": "2030"}, {"day": "0"}])
def test_a_number_is_never_taken_for_a_time_in_1970(habits, arguments):
    (violation,) = habits.call("show", arguments).error.violations
    assert violation.field in arguments and "ISO 8601" in violation.message
    assert habits.call("show", {"day": "2030-01-31"}).value == "2030-01-31"


def test_two_spellings_of_an_integer_key_do_not_become_one(habits):
    assert habits.call("show", {"by_id": {"1": "a"}}).value == "{1: 'a'}"
    assert not habits.call("show", {"by_id": {"1": "a", "01": "b"}}).ok


def test_only_the_branch_of_a_union_that_was_meant_is_reported(habits):
    (violation,) = habits.call("show", {"either": {"text": "a"}}).error.violations
    assert (violation.field, violation.rule) == ("either", "value_error")


def test_a_string_in_annotated_is_the_description(habits):
    day = definition(habits, "show")["input_schema"]["properties"]["day"]
    assert day["description"] == "The first day."


def test_a_model_may_be_keyword_only_and_bytes_come_out_as_base64(habits):
    assert habits.call("keyword_only", {"text": "\xe9a"}).value == "6WE="


def test_a_nan_does_not_come_out_as_null(habits):
    assert habits.call("average", {"values": []}).error.code.name == "INVALID_OUTPUT"


def test_a_decorator_above_tool_runs(habits):
    assert habits.call("wipe").error.code.name == "PERMISSION_DENIED"


def test_what_a_partial_has_filled_is_hidden(habits):
    assert habits.call("search", {"text": "a"}).value == "a 6"
    assert not habits.call("search", {"text": "a", "api_key": "b"}).ok
    assert definition(habits, "search")["description"] == "Searches."
    assert "marker" not in json.dumps(definition(habits, "search"))


def test_an_object_that_can_be_called_is_a_tool(habits):
    assert habits.call("double", {"n": 2}).value == 4


def test_the_fields_of_a_schema_may_be_behind_a_reference(habits):
    assert habits.call("route", {"to": "there"}).value == ["here", "there"]
    assert [v.field for v in habits.call("route", {"via": "x"}).error.violations] == ["via"]


@pytest.mark.parametrize("digits", ["9" * 400, "-" + "9" * 400, f'"{"9" * 400}"', "2" + "0" * 308])
def test_an_integer_too_large_for_a_float_never_becomes_infinity(habits, digits):
    (violation,) = habits.call("show", f'{{"ratio": {digits}}}').error.violations
    assert violation.field == "ratio"
    (violation,) = habits.call("average", f'{{"values": [1, {digits}]}}').error.violations
    assert violation.field == "values[1]"


def test_a_large_integer_is_taken_where_it_fits(habits):
    assert habits.call("show", {"ratio": 10**308}).value == "1e+308"
    assert habits.call("show", {"amount": 10**400}).value == str(10**400)
    assert "e+308" not in json.dumps(definition(habits, "show"))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("word", "Jos\xe9"),
        ("code", "AB"),
        ("data", "aGk="),
        ("by_level", {"1": 2}),
        ("query", {"text": "a", "other": "b"}),
    ],
)
def test_what_pydantic_allows_goes_in_and_comes_out_whole(habits, name, value):
    assert habits.call("echo", {name: value}).value == value


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("word", "a b", r"must match ^\w+$"),
        ("title", "a", "must be at least 2 characters"),
        ("title", "a ", "must be at least 2 characters"),
        ("by_flag", {"true": 1, "yes": 2}, "key must be one of: true, false"),
    ],
)
def test_a_rule_reads_the_same_wherever_it_is_checked(habits, name, value, message):
    assert {v.message for v in habits.call("echo", {name: value}).error.violations} == {message}
