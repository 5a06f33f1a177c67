from dataclasses import replace

import pytest

from providers.samples import INTEGER, STRING, record, tool
from toolcar.checks import Finding, lint, token_costs
from toolcar.context.handles import BUILT_IN

TEXT = {**STRING, "description": "Text."}


def findings(*tools):
    return lint(tools, token_costs(tools, lambda text: len(text) // 4))


def test_a_good_tool_has_no_findings():
    assert findings(tool(record(["a"], a=TEXT), record(b=STRING))) == []


def test_missing_descriptions_are_found_through_references_and_recursion():
    node = record(sku=STRING, parts={"type": "array", "items": {"$ref": "#/$defs/Node"}})
    schema = record(top={"$ref": "#/$defs/Node"}) | {"$defs": {"Node": node | {"description": "N"}}}
    warned = [f.field for f in findings(tool(schema, description="")) if f.severity == "warning"]
    assert warned == ["", "input.top.sku", "input.top.parts"]


@pytest.mark.parametrize(
    ("field", "path"),
    [
        ({}, "output.a"),
        ({"type": "object"}, "output.a"),
        ({"anyOf": [{"type": "object", "additionalProperties": True}, STRING]}, "output.a"),
        ({"type": "object", "additionalProperties": {}}, "output.a[*]"),
        ({"type": "array", "items": {}}, "output.a[*]"),
    ],
)
def test_outputs_that_pass_everything_are_named(field, path):
    typed = {"type": "object", "additionalProperties": STRING}
    assert [f.field for f in findings(tool(gives=record(a=field, b=typed)))] == [path]


def test_a_built_in_tool_is_not_the_authors_to_mend():
    assert findings(replace(tool(gives={}), origin=BUILT_IN)) == []


def test_a_loss_of_strict_mode_comes_with_its_reason():
    labels = {"type": "object", "additionalProperties": STRING, "description": "Labels."}
    (finding,) = findings(tool(record(labels=labels)))
    assert "OpenAI, Anthropic and Bedrock: it takes a map" in finding.message
    (finding,) = findings(*(tool(name=f"t{n}") for n in range(21)))
    assert finding.tool == "t20" and "more than 20 strict tools" in finding.message


def test_what_a_provider_would_refuse_is_reported():
    assert "OpenAI takes 128" in findings(*(tool(name=f"t{n}") for n in range(129)))[0].message
    assert "1,024" in findings(tool(description="x" * 1025))[0].message
    deep = TEXT
    for _ in range(33):
        deep = record(["a"], a=deep)
    assert any(f.severity == "error" and "Gemini" in f.message for f in findings(tool(deep)))


def test_aliases_are_noted():
    name, key = findings(tool(record(**{"$top": TEXT}), name="a.b"))
    assert "`a_b`" in name.message and "`top`" in key.message


def test_a_field_that_no_value_fits_is_an_error():
    message = "No value is valid: none in its enum is of its type."
    found = findings(tool(record(a={**INTEGER, "enum": ["1"]})))
    assert Finding("find", "input.a", "error", message) in found


def test_token_costs_are_by_tool_and_a_large_one_is_a_warning():
    large = tool(record(a={**STRING, "description": "word " * 1000}), name="large")
    costs = token_costs([tool(), large], len)
    assert costs["find"] < 5000 < costs["large"]
    assert "tokens to every request" in findings(large)[0].message


def test_a_default_that_a_typed_rpc_cannot_override_is_a_warning():
    plain = {"type": "boolean", "description": "Dry run.", "default": True, "x-toolcar-zero": False}
    (finding,) = findings(tool(record(a=plain, b=plain | {"default": False})))
    assert finding.field == "input.a" and "`optional`" in finding.message
