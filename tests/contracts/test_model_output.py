"""What models really send has one outcome, whatever the kind of contract."""

import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness import Sidecar

HERE = Path(__file__).parent
CASES = list(map(json.loads, (HERE.parent / "reading/model-output.jsonl").read_text().splitlines()))
DEFAULTS = {"limit": 10, "include_archived": False, "tags": [], "status": None, "filter": None}


@pytest.fixture(scope="module", params=["proto_tools", "pydantic_tools"])
def shop(request):
    with Sidecar(HERE / "shop" / request.param) as sidecar:
        yield sidecar


def with_defaults(tool, arguments):
    if tool != "search_orders":
        return arguments
    if "filter" in arguments:
        filter = {"min_total": None, "customer_id": None} | arguments["filter"]
        arguments = arguments | {"filter": filter}
    return DEFAULTS | arguments


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_case(shop, case):
    outcome, expected = shop.call(case["tool"], case["arguments"]), case["expect"]
    if "code" in expected:
        assert outcome.error.code.name == expected["code"]
        if "fields" in expected:
            assert {v.field for v in outcome.error.violations} - {""} == set(expected["fields"])
    else:
        assert outcome.value["tool"] == expected["tool"]
        received = json.loads(outcome.value["received"])
        assert received == with_defaults(expected["tool"], expected["arguments"])
        if case["kind"].startswith("untouched"):
            assert not outcome.repairs


searches = st.fixed_dictionaries(
    {"query": st.text(min_size=1, max_size=20)},
    optional={
        "limit": st.integers(1, 100),
        "tags": st.lists(st.text(max_size=5), max_size=3),
        "filter": st.fixed_dictionaries({"min_total": st.floats(0, 1e300)}),
    },
)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(searches)
def test_a_valid_call_arrives_unchanged_and_no_part_of_it_runs(shop, arguments):
    text = json.dumps(arguments)
    outcome = shop.call("search_orders", text)
    assert json.loads(outcome.value["received"]) == with_defaults("search_orders", arguments)
    assert not outcome.repairs
    for end in range(1, len(text), 3):
        assert shop.call("search_orders", text[:end]).error.code.name == "INVALID_JSON"
