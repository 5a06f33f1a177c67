"""A dialect may say less than the contract, but never refuses what the contract accepts."""

import json
import random

import jsonschema_rs
import pytest
from openapi_schema_validator import OAS30Validator

from harness import shared_data
from providers.judges import judge_definitions
from providers.samples import exported, input_of, inputs, record, tool
from toolcar.checks import breaking_changes, lint, snapshot, token_costs
from toolcar.providers import FORMATS, export
from toolcar.providers.schemas.walk import transform, without

LEAVES = [
    ({"type": "string", "minLength": 1, "pattern": "^(?!b)", "format": "uri-reference"}, "a"),
    ({"type": "integer", "exclusiveMinimum": 0, "minimum": 1, "maximum": 2**31 - 1}, 1),
    ({"type": "number", "exclusiveMaximum": 2, "default": 1}, 1.5),
    ({"type": ["string", "null"], "default": None}, None),
    ({"type": "boolean", "description": "Whether."}, True),
    ({"enum": ["a", 1, None]}, 1),
    ({"const": "a"}, "a"),
    ({"not": {"type": "string"}}, 3),
    ({}, [{"any": 1}]),
    ({"enum": ["", "a"]}, ""),
    ({"type": "array", "prefixItems": [{"type": "integer"}]}, [1]),
]
# Schemas with these mean something else once they are moved below a property.
UNMOVABLE = ("$id", "$dynamic", "localhost", '"$ref": "http', '"enum": [{"$ref"')


def sample(dice, definitions, depth):
    """A random schema, and a value that it accepts."""
    if depth == 0:
        return dice.choice(LEAVES[: dice.choice((5, 7, 11))])
    (a, x), (b, y) = (sample(dice, definitions, dice.randrange(depth)) for _ in range(2))
    name = f"D{len(definitions)}"
    definitions[name] = a
    link = {"$ref": f"#/$defs/{name}"}
    opened = {"type": "object", "properties": {"p": a}}
    return dice.choice(
        [
            (record(["p"], p=a, title=b), {"p": x, "title": y}),
            (record(p=link, q={**link, "description": "Q."}), {"q": x}),
            (record(p=a, again={"$ref": "#"}), {"p": x}),
            ({**record(p=a, q=b), "x-toolcar-oneofs": [["p", "q"]]}, {"q": y}),
            ({**record(), "patternProperties": {"^p": a}}, {"pp": x}),
            ({"type": "object", "additionalProperties": a}, {"key": x}),
            ({"allOf": [opened, {"properties": {"q": b}}]}, {"p": x, "q": y}),
            ({**opened, "anyOf": [{"properties": {"q": b}}]}, {"p": x, "q": y}),
            ({"oneOf": [record(["p"], p=a), record(["q"], q=b)]}, {"q": y}),
            ({"anyOf": [a, b]}, y),
            ({"type": "array", "items": link, "minItems": 2}, [x, x]),
            ({"type": "array", "prefixItems": [a], "items": b}, [x, y]),
        ]
    )


def accepts(format, schema, value):
    if format == "openapi":
        return OAS30Validator(schema).is_valid(value)
    if format.startswith("openai"):  # Where strict mode has null, the value has nothing.
        schema = transform(schema, lambda node: without(node, "required"))
    return jsonschema_rs.is_valid(schema, value)


@pytest.mark.parametrize("format", FORMATS)
def test_random_schemas(format):
    dice = random.Random(format)
    for round in range(150):
        schema, value = sample(dice, definitions := {}, depth=3)
        if not isinstance(value, dict) or "anyOf" in schema or dice.random() < 0.3:
            schema, value = record(["v"], v=schema), {"v": value}
        schema = {**schema, "$defs": definitions}
        assert jsonschema_rs.is_valid(schema, value)
        export = exported([tool(schema, schema)], format)
        if format != "openapi" or round < 15:  # Its validator is slow.
            judge_definitions(format, export)
        assert accepts(format, inputs(export, format)[0], value), (schema, value)


@pytest.fixture(scope="module")
def suite():
    """The JSON Schema test suite, each schema placed under one property."""
    groups = []
    for path in sorted((shared_data("json-schema-test-suite") / "draft2020-12").glob("*.json")):
        for group in json.loads(path.read_text()):
            text = json.dumps(group["schema"]).replace('"$ref": "#/', '"$ref": "#/properties/v/')
            inner = json.loads(text.replace('"$ref": "#"', '"$ref": "#/properties/v"'))
            if not any(mark in text for mark in UNMOVABLE):
                values = [{"v": case["data"]} for case in group["tests"] if case["valid"]]
                groups.append((record(["v"], v=inner), values))
    return groups


@pytest.mark.parametrize("format", ["anthropic", "gemini", "mcp"])
def test_the_json_schema_test_suite(suite, format):
    for schema, values in suite:
        shown = input_of(schema, format, strict=False)
        assert all(accepts(format, shown, value) for value in values), (schema, shown)


def test_every_schema_of_the_suite_exports_and_can_be_checked(suite):
    for schema, _ in suite:
        tools = [tool(schema, schema)]
        for format in set(FORMATS) - {"openapi"}:
            judge_definitions(format, exported(tools, format))
        lint(tools, token_costs(tools, len))
        assert not breaking_changes(snapshot(tools), tools), schema
        assert not breaking_changes(export(tools, "json-schema", {}), tools), schema
    tools = [tool(schema, name=f"t{n}") for n, (schema, _) in enumerate(suite)]
    judge_definitions("openapi", exported(tools, "openapi"))
