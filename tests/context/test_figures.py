"""The figures of docs/context.md that do not depend on timing."""

import pytest
from benchmarks import context as benchmark

import harness


@pytest.mark.parametrize(("divisor", "most"), [(2, 0.03), (4, 0.12)])
def test_few_arguments_are_lost_and_all_can_be_fetched(divisor, most):
    harness.shared_data("tau-bench")
    tally = benchmark.losses(benchmark.tau_bench(held_out=True), divisor, keep_last_turns=2)
    assert tally["values"] > 500 and tally["unreachable"] == 0
    assert tally["lost"] / tally["values"] <= most
    assert tally["lost_that_fit"] / tally["values_that_fit"] <= most


def test_the_right_tool_is_among_the_first_five():
    harness.shared_data("bfcl")
    assert benchmark.recall(*benchmark.bfcl("multiple", "live_multiple")) >= 0.88


def test_a_document_shrinks_and_its_facts_are_found():
    harness.shared_data("tau-bench")
    outline, found = benchmark.planted_facts(30)
    assert outline.document_tokens >= 16_000 > 10 * outline.prompt_tokens
    assert found == 30
