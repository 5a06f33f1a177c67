"""Tools whose contract is their type hints, or a JSON Schema."""

from pathlib import Path

import pytest

from harness import Sidecar

GUEST = {"name": "a"}


@pytest.fixture(scope="module")
def hinted():
    with Sidecar(Path(__file__).parent / "hinted", "--breaker-failures", 0) as sidecar:
        yield sidecar
        assert "marker" not in sidecar.log


def fields(outcome):
    assert (outcome.error.fault.name, outcome.error.execution.name) == (
        "FAULT_MODEL",
        "EXECUTION_NOT_STARTED",
    )
    assert "marker" not in outcome.content
    return {violation.field for violation in outcome.error.violations}


def test_arguments_arrive_as_their_types_and_are_validated_once(hinted):
    arguments = {"guest": GUEST | {"place": {"city": "x"}}, "day": "2030-01-02", "json": True}
    assert hinted.call("book", arguments).value == (
        "('a!', Place(city='x'), 2, datetime.date(2030, 1, 2), True)"
    )


def test_one_model_is_the_whole_input(hinted):
    assert hinted.call("whole", {"name": "a", "friends": [{"name": "b"}]}).value == ["a!", "b!"]


def test_the_docstring_gives_the_descriptions(hinted):
    (book,) = [each for each in hinted.client.list_tools().definitions if each["name"] == "book"]
    assert book["description"] == "Books a room."
    assert book["input_schema"]["properties"]["nights"]["description"] == "An even number."


def test_unknown_keys_are_refused_at_every_depth(hinted):
    guest = {"place": {"city": "x", "a": 1}, "extras": {"b": 1}, "friends": [GUEST | {"c": 1}]}
    assert fields(hinted.call("book", {"guest": GUEST | guest, "d": 1})) == {
        *("guest.place.a", "guest.extras.b", "guest.friends[0].c", "d")
    }


def test_validators_run_in_the_worker_and_leak_no_values(hinted):
    guest = GUEST | {"ratings": {"marker": 1}}
    arguments = {"guest": guest, "nights": 3, "day": "marker", "ticket": "marker"}
    assert fields(hinted.call("book", arguments)) == {"guest.ratings[*]", "nights", "day", "ticket"}


def test_a_tagged_union_names_the_field_of_its_branch(hinted):
    assert fields(hinted.call("book", {"guest": GUEST, "pet": {"kind": "cat"}})) == {"pet.lives"}


def test_a_validator_that_hangs_is_stopped(hinted):
    outcome = hinted.call("book", {"guest": GUEST, "nights": 99})
    assert outcome.error.code.name == "DEADLINE_EXCEEDED"


@pytest.mark.parametrize(
    "source",
    [
        "{'id': 1, 'password': 'marker', 'owner': {'id': 2, 'password': 'marker'}}",
        "Private(id=1, owner=Private(id=2))",
        "Public(id=1, password='marker', owner=Public(id=2, password='marker'))",
    ],
)
def test_the_return_annotation_is_the_allowlist(hinted, source):
    owner = {"id": 2, "owner": None, "by_name": {}}
    assert hinted.call("account", {"source": source}).value == owner | {"id": 1, "owner": owner}


@pytest.mark.parametrize(
    "source",
    [
        "{'id': 'marker'}",
        "Public.model_construct(id=-1)",
        "{'id': 1, 'by_name': {'marker': {}}}",
        "None",
    ],
)
def test_a_result_is_checked_against_it(hinted, source):
    outcome = hinted.call("account", {"source": source})
    assert outcome.error.code.name == "INVALID_OUTPUT"
    assert outcome.content.endswith('"fallback":{"id":0}}')
    assert hinted.logged(outcome.error)["hint"]


def test_dict_passes_all_below_it(hinted):
    outcome = hinted.call(
        "anything", {"source": "{'a': {'b': [2**60, datetime.date(2030, 1, 2)]}}"}
    )
    assert outcome.value == {"a": {"b": [str(2**60), "2030-01-02"]}}


def test_output_fields_narrow_a_result(hinted):
    raw = {"id": 1, "x": 2, "owner": {"login": "a", "x": 2}, "items": [{"sku": "s", "x": 2}]}
    assert hinted.call("narrowed", {"source": repr(raw)}).value == {
        "id": 1,
        "owner": {"login": "a"},
        "items": [{"sku": "s"}],
    }


def test_a_json_schema_is_a_contract_too(hinted):
    assert hinted.call("math.sum", {"numbers": [1, 2.5]}).value == {"total": 13.5}
    assert fields(hinted.call("math.sum", {"numbers": ["x"], "more": 1})) == {"numbers[0]", "more"}
    assert hinted.call("math.sum", {"numbers": [500]}).error.code.name == "INVALID_OUTPUT"


def test_names_that_a_provider_forbids_are_mapped_back(hinted):
    exported = {each["name"]: each for each in hinted.client.list_tools("anthropic").definitions}
    assert "math_sum" in exported
    assert hinted.call("math_sum", {"numbers": []}).value == {"total": 10}
    (key,) = exported["odd_keys"]["input_schema"]["properties"]
    assert hinted.call("odd_keys", {key: 1}).value == ["filter[id]"]
