import copy
import json
import pickle
import subprocess
import sys
from typing import Annotated, Literal

import jsonschema_rs
import pytest
from pydantic import BaseModel, Field

from providers.judges import judge_definitions
from providers.samples import INTEGER, STRING, exported, input_of, record, tool
from toolcar.providers import FORMATS, FormatError, export, read_turn, write_results

FOR_MODELS = ("openai", "openai-responses", "anthropic", "gemini", "bedrock")


class Cat(BaseModel):
    kind: Literal["cat"]
    lives: Annotated[int, Field(gt=0, le=9)] = 9


class Dog(BaseModel):
    kind: Literal["dog"]
    title: str | None = None


class Home(BaseModel):
    pet: Annotated[Cat | Dog, Field(discriminator="kind")]
    guard: Dog = Field(description="Who barks.")
    annexes: list["Home"]


def link(name, **siblings):
    return {"$ref": f"#/$defs/{name}", **siblings}


SCHEMAS = {
    "empty": {},
    "pydantic": Home.model_json_schema(),
    "map": record(labels={"type": "object", "propertyNames": STRING, "additionalProperties": {}}),
    "oneof": record(a=STRING, b=STRING, c=STRING) | {"x-toolcar-oneofs": [["a", "b", "c"]]},
    "root union": {"oneOf": [record(["a"], a=STRING), record(["a"], a=INTEGER, b=STRING)]},
    "root allOf": {"allOf": [link("A"), {"required": ["a"]}], "$defs": {"A": record(a=STRING)}},
    "root recursion": record(next={"$ref": "#", "description": "The rest."}),
    "idle cycle": record(a=link("A")) | {"$defs": {"A": link("B"), "B": link("A")}},
    "pointer": record(**{"a/b": STRING, "c": {"$ref": "#/properties/a~1b"}}),
    "anchor": record(a={"$ref": "#it"}) | {"definitions": {"A": {"$anchor": "it", **STRING}}},
    "tuple": record(a={"type": "array", "prefixItems": [STRING, INTEGER], "items": False}),
    "booleans": record(a=True, b=False),
    "odd keys": record(["$top"], **{"$top": INTEGER, "filter[id]": STRING}),
    "bad default": record(a={**STRING, "default": None}, b={**INTEGER, "default": "3"}),
    "wide integer": record(a={"type": ["integer", "string", "null"], "x-toolcar-type": "int64"}),
}


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("name", SCHEMAS)
def test_providers_accept_the_export_and_the_contract_is_untouched(name, format):
    schema = copy.deepcopy(SCHEMAS[name])
    judge_definitions(format, exported([tool(schema, schema, name="a.b")], format))
    assert schema == SCHEMAS[name]


def test_formats_are_named_in_any_case_and_an_unknown_one_lists_them():
    assert export([tool()], "OpenAI", {}) == export([tool()], "openai", {})
    with pytest.raises(FormatError, match="openai, openai-responses, anthropic"):
        export([], "claude", {})


def test_no_tools_give_an_empty_array():
    assert {export([], format, {}) for format in FORMATS if format != "openapi"} == {"[]"}


def test_bytes_do_not_depend_on_the_process_and_no_sdk_is_imported():
    program = (
        "import json, pickle, sys; from toolcar.providers import *\n"
        "tools = pickle.load(sys.stdin.buffer)\n"
        "print(json.dumps([export(tools, format, {}) for format in FORMATS]))\n"
        "assert not {'openai', 'anthropic', 'botocore', 'mcp', 'pydantic'} & sys.modules.keys()"
    )
    tools = [tool(schema, schema, name=f"t{n}") for n, schema in enumerate(SCHEMAS.values())]
    output = subprocess.check_output(
        [sys.executable, "-I", "-c", program], input=pickle.dumps(tools)
    )
    assert json.loads(output) == [export(tools, format, {}) for format in FORMATS]


@pytest.mark.parametrize("format", FORMATS)
def test_properties_named_like_keywords_are_kept(format):
    names = ["title", "default", "properties", "required", "enum", "x-toolcar-type", "definitions"]
    assert (
        list(input_of(record(names, **dict.fromkeys(names, STRING)), format)["properties"]) == names
    )


def test_a_default_is_data_and_not_a_schema():
    field = {"type": "object", "default": {"title": "x", "$ref": "y"}}
    assert input_of(record(a=field), "anthropic")["properties"]["a"] == field


@pytest.mark.parametrize("format", FORMATS)
def test_noise_is_dropped_only_for_models(format):
    field = {**INTEGER, "title": "A", "minimum": -(2**31), "maximum": 2**31 - 1}
    shown = input_of(record(["a"], a=field), format)["properties"]["a"]
    assert shown == (INTEGER if format in FOR_MODELS else field)


def test_a_rule_that_a_dialect_lacks_moves_into_the_description():
    days = {**INTEGER, "description": "Days", "minimum": 1, "maximum": 365, "default": 30}
    assert input_of(record(days=days), "anthropic")["properties"]["days"] == {
        "type": "integer",
        "description": "Days. At least 1. At most 365.",
        "default": 30,
    }
    assert input_of(record(days=days), "openai")["properties"]["days"] == {
        "type": ["integer", "null"],
        "description": "Days. Default: 30.",
        "minimum": 1,
        "maximum": 365,
    }


@pytest.mark.parametrize("format", FORMATS)
def test_a_oneof_is_a_rule_or_a_sentence(format):
    schema = input_of(SCHEMAS["oneof"], format)
    if format in FOR_MODELS:
        assert schema["description"] == "Set at most one of: a, b, c."
    else:
        values = [{}, {"b": ""}, {"a": "", "c": ""}, {"b": "", "c": ""}]
        assert [jsonschema_rs.is_valid(schema, v) for v in values] == [True, True, False, False]


def test_openai_strict_takes_null_for_every_optional_field_and_no_other():
    fields = {"a": STRING, "b": {"enum": ["x"]}, "c": link("C"), "d": link("C"), "e": {"const": 1}}
    schema = input_of(record(["a"], **fields) | {"$defs": {"C": record(z=STRING)}}, "openai")
    assert jsonschema_rs.is_valid(schema, dict.fromkeys(fields) | {"a": ""})
    assert not jsonschema_rs.is_valid(schema, dict.fromkeys(fields))


def nested(levels):
    return record(["a"], a=nested(levels - 1)) if levels else STRING


@pytest.mark.parametrize(
    "field",
    [
        {},
        {"type": "object"},
        {"type": "object", "additionalProperties": STRING},
        {"type": "array", "items": {}},
        {"enum": ['6"', '12"']},
        {"enum": ["a\nb"]},
        {"type": ["string", "null"]},  # Null and absent may differ.
        {"enum": list(range(1001))},
        {"enum": [f"{n:060}" for n in range(251)]},
        nested(10),
    ],
)
def test_a_tool_that_does_not_fit_is_not_strict_for_openai(field):
    (definition,) = exported([tool(record(a=field))], "openai-responses")
    assert definition["strict"] is False
    assert definition["parameters"] == record(a=field)


def test_recursion_is_strict_for_openai_only_and_never_required_for_gemini():
    tools = [tool(SCHEMAS["pydantic"])]
    assert exported(tools, "openai-responses")[0]["strict"]
    assert "strict" not in exported(tools, "anthropic")[0]
    home = input_of(SCHEMAS["pydantic"], "gemini")["$defs"]["Home"]
    assert home["required"] == ["pet", "guard"]
    assert home["properties"]["annexes"]["description"] == "Required."


@pytest.mark.parametrize(
    ("schema", "fit"),
    [
        (record(), 20),
        (record(a=STRING, b=STRING, c=STRING, d=STRING, e=STRING), 4),
        (record(["a"], a={"type": ["string", "integer"]}), 16),
        (record(["a", "b"], a=link("C"), b=link("C")) | {"$defs": {"C": record(z=STRING)}}, 12),
    ],
)
def test_anthropic_limits_are_summed_over_the_request(schema, fit):
    definitions = exported([tool(schema, name=f"t{n}") for n in range(25)], "anthropic")
    assert ["strict" in each for each in definitions] == [True] * fit + [False] * (25 - fit)


@pytest.mark.parametrize("format", FOR_MODELS)
def test_strict_mode_can_be_turned_off(format):
    assert '"strict":true' not in export([tool(record(a=STRING))], format, {}, strict=False)
    assert input_of(record(a=STRING), format, strict=False) == record(a=STRING)


def test_definitions_that_double_at_each_level_stay_small():
    levels = {f"L{n}": record(a=link(f"L{n + 1}"), b=link(f"L{n + 1}")) for n in range(40)}
    schema = {**link("L0"), "$defs": {**levels, "L40": STRING}}
    assert all(len(export([tool(schema)], format, {})) < 20_000 for format in FORMATS)


@pytest.mark.parametrize(
    ("schema", "result"),
    [
        (record(["a"], a=STRING), {"a": "x"}),
        (STRING, "x"),
        ({"type": "array", "items": {"$ref": "#"}}, [[], [[]]]),
        ({"anyOf": [record(a=STRING), {"type": "null"}]}, None),
        ({"anyOf": [record(a=STRING), {"type": "null"}]}, {"a": "x"}),
        ({}, {"a": 1}),
    ],
)
def test_mcp_results_fit_the_exported_output_schema(schema, result):
    (definition,) = exported([tool(gives=schema)], "mcp")
    turn = read_turn("mcp", '{"name": "find"}')
    (answer,) = json.loads(write_results("mcp", turn, [(json.dumps(result).encode(), False)]))
    assert answer["structuredContent"] == (
        result if isinstance(result, dict) else {"result": result}
    )
    assert jsonschema_rs.is_valid(definition["outputSchema"], answer["structuredContent"])


def test_mcp_hints_follow_the_idempotency_level():
    levels = ("NO_SIDE_EFFECTS", "IDEMPOTENT", "IDEMPOTENCY_UNKNOWN")
    definitions = exported([tool(idempotency_level=level) for level in levels], "mcp")
    hints = [each.get("annotations") for each in definitions]
    assert hints == [{"readOnlyHint": True}, {"idempotentHint": True}, None]
