import json

import jsonschema_rs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness import typed_rpc

EVERYTHING = {
    "text": "héllo",
    "data": "+/8=",
    "flag": True,
    "small": -5,
    "big": 2**53 + 1,
    "unsigned": 2**53,
    "real": 1.5,
    "colour": "RED",
    "colours": ["BLUE"],
    "counts": {"a": 2**62},
    "trees": {"7": {"name": "a", "children": [{"name": "b"}]}},
    "switches": {"true": "on"},
    "word": "w",
    "moment": "2030-01-31T10:00:00.25+01:00",
    "span": "1.5s",
    "free": {"n": 3, "list": [None]},
    "anything": [1],
    "wrapped": 0,
    "mask": "a.userName,b",
    "packed": {"@type": "type.googleapis.com/kinds.v1.Names", "names": ["x"]},
    "from": "here",
}
RULED = {"lines": [{"sku": "ab"}], "phone": "1", "level": 0}


def faults(outcome):
    return {violation.field: violation.rule for violation in outcome.error.violations}


def test_a_handler_gets_native_values(kinds):
    reprs = kinds.call("natives", EVERYTHING).value["reprs"]
    assert reprs["data"] == r"b'\xfb\xff'"
    assert (reprs["big"], reprs["colour"], reprs["from"]) == (str(2**53 + 1), "'RED'", "'here'")
    assert reprs["trees"] == str(
        {7: {"name": "a", "children": [{"name": "b", "children": [], "weight": 1}], "weight": 1}}
    )
    assert reprs["switches"] == "{True: 'on'}"
    assert reprs["moment"].startswith("datetime.datetime(2030, 1, 31, 10, 0, 0, 250000, tzinfo=")
    assert reprs["span"] == "datetime.timedelta(seconds=1, microseconds=500000)"
    assert reprs["free"] == "{'n': 3, 'list': [None]}"
    assert (reprs["mask"], reprs["wrapped"]) == ("['a.user_name', 'b']", "0")


def test_what_is_not_set_is_none_or_empty(kinds):
    reprs = kinds.call("natives", {}).value["reprs"]
    empty = {"flag": "False", "colours": "[]", "moments": "[]"}
    empty |= dict.fromkeys(["counts", "trees", "switches"], "{}")
    assert reprs == dict.fromkeys(reprs, "None") | empty


def test_json_and_the_typed_rpc_give_the_same_values(kinds):
    arguments = EVERYTHING | {"moment": "2030-01-31T09:00:00Z", "free": {"n": 0.5}, "anything": "a"}
    generic = kinds.call("natives", arguments).value
    assert typed_rpc(kinds, "kinds.v1.Kinds/Natives", arguments) == generic


def test_a_result_is_written_for_models(kinds):
    result = kinds.call("echo", EVERYTHING).value
    assert (result["big"], result["unsigned"]) == (str(2**53 + 1), 2**53)
    assert (result["moment"], result["moments"]) == ("2030-01-31T09:00:00.250000Z", [])
    same = EVERYTHING.keys() - {"big", "counts", "trees", "moment"}
    assert {name: result[name] for name in same} == {name: EVERYTHING[name] for name in same}


@pytest.mark.parametrize(
    ("arguments", "field"),
    [
        ({"data": "not base64!"}, "data"),
        ({"small": 2**31}, "small"),
        ({"unsigned": -1}, "unsigned"),
        ({"single": 1e39}, "single"),
        ({"real": 10**400}, "real"),
        ({"colour": "COLOUR_UNSPECIFIED"}, "colour"),
        ({"colours": ["RED", 1]}, "colours[1]"),
        ({"counts": {"a": "x"}}, "counts[*]"),
        ({"trees": {"x": {"name": "a"}}}, "trees[*]"),
        ({"trees": {"99999999999": {"name": "a"}}}, "trees[*]"),
        ({"tree": {"name": "a", "children": [{}]}}, "tree.children[0].name"),
        ({"tree": []}, "tree"),
        ({"moment": "2030-02-30T00:00:00Z"}, "moment"),
        ({"moments": ["2030-01-01T00:00:00Z", "soon"]}, "moments[1]"),
        ({"span": "5 minutes"}, "span"),
        ({"free": [1]}, "free"),
        ({"packed": {"@type": "type.googleapis.com/no.Such"}}, "packed"),
    ],
)
def test_a_value_of_the_wrong_form_is_named(kinds, arguments, field):
    outcome = kinds.call("echo", arguments)
    assert outcome.error.code.name == "INVALID_ARGUMENTS"
    assert list(faults(outcome)) == [field]


def test_all_violations_come_at_once(kinds):
    outcome = kinds.call(
        "ruled",
        {
            "lines": [{"sku": 5}, {"sku": "x", "quantity": 10}, {}, "no"],
            "limits": {"long": 1, "a": -1},
            "colour": "BLUE",
            "fille": "a.b",
        },
    )
    assert outcome.error.code.name == "INVALID_RESOURCE_KEY"
    assert set(faults(outcome)) == {
        *("lines", "lines[0].sku", "lines[1].sku", "lines[1].quantity", "lines[2].sku", "lines[3]"),
        *("limits[*]", "colour", "fille", "level", ""),
    }
    assert outcome.error.suggestions == ["file"]
    assert {"field": "colour", "message": "must be one of: RED"} in (
        json.loads(outcome.content)["error"]["violations"]
    )


def test_two_members_of_a_oneof_are_refused(kinds):
    assert set(faults(kinds.call("ruled", RULED | {"room": 1})).values()) == {"oneof"}


def test_a_cel_message_is_shown_unless_it_was_built_from_a_value(kinds):
    error = kinds.call("computed", {"low": 2, "high": 1, "user": "marker"}).error
    assert {violation.message for violation in error.violations} == {
        "low must not be above high",
        "breaks the rule `known_user`",
    }


def test_a_rule_is_not_judged_on_a_field_that_could_not_be_read(kinds):
    assert list(faults(kinds.call("computed", {"low": 2, "high": "x"}))) == ["high"]


def test_a_costly_rule_is_stopped_at_the_deadline(kinds):
    arguments = {"low": 1, "high": 1, "numbers": list(range(100_000))}
    error = kinds.call("computed", arguments, timeout=0.5).error
    assert error.execution.name == "EXECUTION_NOT_STARTED"
    assert kinds.call("computed", {"low": 1, "high": 1, "numbers": [1, 2]}).ok


@pytest.mark.parametrize("count", [1000, 30_000])
def test_large_arguments_are_judged_as_small_ones_are(kinds, count):
    arguments = {"tree": {"name": "a", "children": [{"name": "b"}] * count}}
    assert len(kinds.call("echo", arguments).value["tree"]["children"]) == count
    arguments["tree"]["children"].append({"name": 1})
    assert list(faults(kinds.call("echo", arguments))) == [f"tree.children[{count}].name"]


@pytest.mark.parametrize("tool", ["takes_message", "takes_model"])
def test_a_handler_may_take_the_request_whole(kinds, tool):
    assert kinds.call(tool, {"sku": "ab"}).value == {"sku": "ab", "quantity": 2}


numbers = st.integers(-1, 11) | st.sampled_from([0.5, 5.0, None, "3", True])
words = st.sampled_from(["", "a", "b", "ab", "a.b", "axb", "abcd", "abcde", "AB", "RED", "BLUE"])
line = st.fixed_dictionaries({"sku": words}, optional={"quantity": numbers})
changes = {
    "lines": st.lists(line, max_size=4),
    "limits": st.dictionaries(words, numbers, max_size=3),
    "tags": st.lists(words, max_size=2),
    **dict.fromkeys(["colour", "file", "phone", "other"], words | numbers),
    **dict.fromkeys(["outside", "room", "level"], numbers),
}
one_change = st.one_of(st.tuples(st.just(name), values) for name, values in changes.items())


@pytest.fixture(scope="module")
def exported(kinds):
    definitions = {each["name"]: each for each in kinds.client.list_tools().definitions}
    return jsonschema_rs.validator_for(definitions["ruled"]["input_schema"])


@settings(derandomize=True, deadline=None, max_examples=600)
@given(st.lists(one_change, max_size=2), st.sampled_from([None] * 8 + list(RULED)))
def test_the_exported_schema_and_the_validator_agree(kinds, exported, changed, left_out):
    arguments = RULED | dict(changed)
    arguments.pop(left_out, None)
    assert kinds.call("ruled", arguments).ok == exported.is_valid(arguments)
