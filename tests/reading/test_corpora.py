"""Public data sets: BFCL's function definitions and the JSON Schema test suite."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jsonschema
import pytest

from harness import shared_data
from toolcar.contracts.json_schema import JsonSchemaContract
from toolcar.core.failure import Failure
from toolcar.core.tool import ReadOptions
from toolcar.reading import Reader


def lines(path: Path) -> Iterator[Any]:
    return map(json.loads, path.read_bytes().splitlines())


def first_answer(value: Any) -> Any:
    """BFCL lists the acceptable values of each key; "" means that it may be left out."""
    if isinstance(value, list):
        return [first_answer(item) for item in value]
    if not isinstance(value, dict):
        return value
    listed = {key: v if isinstance(v, list) else [v] for key, v in value.items()}
    given = {
        key: [v for v in values if v != "" and not (v is None and "" in values)]
        for key, values in listed.items()
    }
    return {key: first_answer(values[0]) for key, values in given.items() if values}


def test_bfcl_definitions_load_and_their_reference_calls_validate() -> None:
    definitions = calls = contradictory = repaired = 0
    for path in sorted(shared_data("bfcl").glob("*.jsonl")):
        answers = lines(path.parent / "possible_answer" / path.name)
        for question, answer in zip(lines(path), answers, strict=True):
            tools = {
                f["name"]: JsonSchemaContract(f["parameters"], {}) for f in question["function"]
            }
            definitions += len(question["function"])
            for call in answer["ground_truth"]:
                ((name, accepted),) = call.items()
                calls += 1
                tool, arguments = tools[name], first_answer(accepted)
                text = json.dumps(arguments)
                # A second, independent validator says which calls contradict their own schema.
                if jsonschema.Draft202012Validator(tool.input_schema).is_valid(arguments):
                    read, _ = tool.read(text, {}, ReadOptions(repair=False))
                    assert json.loads(read) == arguments
                    continue
                contradictory += 1
                with pytest.raises(Failure):
                    tool.read(text, {}, ReadOptions(repair=False))
                try:
                    repaired += bool(tool.read(text, {}, ReadOptions())[1])
                except Failure as failure:
                    assert failure.violations
    # Most contradictions are a placeholder outside its own enum or type, such as "dontcare".
    assert (definitions, calls, contradictory, repaired) == (3030, 1522, 42, 3)


def test_the_json_schema_suite_gives_its_verdicts() -> None:
    wrong, count = [], 0
    for path in sorted(shared_data("json-schema-test-suite").glob("draft2020-12/*.json")):
        for group in json.loads(path.read_bytes()):
            reader = Reader(group["schema"])
            for test in group["tests"]:
                count += 1
                text = json.dumps(test["data"])
                if (not reader.read(text, ReadOptions(repair=False)).problems) != test["valid"]:
                    wrong.append((path.name, group["description"], test["description"]))
                # With repair on, valid data is unchanged, and what is let through is valid.
                value, _, problems = reader.read(text, ReadOptions())
                if test["valid"]:
                    assert (value, problems) == (test["data"], [])
                assert problems or reader.document.validator.is_valid(value)
    assert (count, wrong) == (1246, [])
