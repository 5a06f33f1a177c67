"""What models really send. The cases in model-output.jsonl are model-labelled."""

import json
from pathlib import Path
from typing import Any

import pytest

from reading.shop import IDEMPOTENT, STYLES
from toolcar.core.failure import Failure
from toolcar.core.tool import NotQuick, ReadOptions
from toolcar.reading import Names, Reader, refusal

LINES = Path(__file__).with_name("model-output.jsonl").read_text().splitlines()
CASES = pytest.mark.parametrize("case", [json.loads(x) for x in LINES], ids=lambda c: c["id"])


def outcome(case: dict[str, Any], style: str, **options: bool) -> dict[str, Any]:
    schemas, name = STYLES[style], case["tool"]
    if name not in schemas:
        resolved = Names(schemas).resolve(name)
        if resolved is None:
            return {"code": "TOOL_NOT_FOUND"}
        name = resolved[0]
    try:
        reading = Reader(schemas[name]).read(
            case["arguments"], ReadOptions(repeatable=name in IDEMPOTENT, **options)
        )
    except Failure as failure:
        return {"code": failure.code.name}
    if reading.problems:
        failure = refusal(reading.problems)
        fields = {violation.field for violation in failure.violations} - {""}
        return {"code": failure.code.name, "fields": sorted(fields)}
    assert options.get("repair", True) or not reading.repairs
    return {"tool": name, "arguments": {k: v for k, v in reading.value.items() if v is not None}}


@CASES
@pytest.mark.parametrize("style", STYLES)
def test_each_case_has_its_outcome(case: dict[str, Any], style: str) -> None:
    # As text, so that 25.0 does not pass for 25.
    assert json.dumps(outcome(case, style), sort_keys=True) == json.dumps(
        case["expect"], sort_keys=True
    )


@CASES
def test_the_quick_path_agrees_or_steps_aside(case: dict[str, Any]) -> None:
    try:
        assert outcome(case, "proto", quick=True) == case["expect"]
    except NotQuick:
        assert not case["kind"].startswith("untouched")


@CASES
def test_with_repair_off_only_plain_json_runs(case: dict[str, Any]) -> None:
    found = outcome(case, "proto", repair=False)
    assert "code" in found or found["arguments"] == json.loads(case["arguments"])
