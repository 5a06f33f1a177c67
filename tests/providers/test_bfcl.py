"""Every function definition of the Berkeley Function Calling Leaderboard, in every format."""

import json
from dataclasses import replace

import pytest

from harness import shared_data
from providers.judges import judge_definitions
from providers.samples import exported, record, tool
from toolcar.contracts.json_schema import JsonSchemaContract
from toolcar.providers import FORMATS


@pytest.fixture(scope="module")
def tools():
    lines = (line for path in sorted(shared_data("bfcl").glob("*.jsonl")) for line in path.open())
    functions = [function for line in lines for function in json.loads(line)["function"]]
    assert len(functions) == 3030
    distinct = {json.dumps(function): function for function in functions}.values()
    return [
        replace(
            tool(name=f"{function['name']}.{n}", description=function["description"]),
            contract=JsonSchemaContract(function["parameters"], record()),
        )
        for n, function in enumerate(distinct)
    ]


@pytest.mark.parametrize("format", FORMATS)
def test_every_definition_is_accepted(tools, format):
    # In small requests, so that most tools get a share of Anthropic's strict budget.
    size = len(tools) if format == "openapi" else 5
    for start in range(0, len(tools), size):
        judge_definitions(format, exported(tools[start : start + size], format))
