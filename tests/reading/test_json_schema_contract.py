"""Contracts given as JSON Schema, and their hidden fields."""

import json
import pickle
from pathlib import Path
from typing import Any

import pytest

from reading.shop import SearchOrders, closed
from toolcar.contracts.json_schema import JsonSchemaContract
from toolcar.core.codes import ErrorCode
from toolcar.core.failure import Failure, SetupError
from toolcar.core.tool import ReadOptions

SOURCE = "x-toolcar-from-context"
ORDERS = {
    "properties": {
        "query": {"type": "string"},
        "user_id": {"type": "integer", SOURCE: "claims.sub"},
        "locale": {"type": "string", SOURCE: "context.locale"},
    },
    "required": ["user_id"],
}


def refused(text: str, hidden: dict[str, Any]) -> Failure:
    with pytest.raises(Failure) as raised:
        JsonSchemaContract(ORDERS, {}).read(text, hidden, ReadOptions())
    return raised.value


def test_hidden_values_are_typed_and_merged() -> None:
    contract = JsonSchemaContract(ORDERS, {})
    assert contract.hidden == {"user_id": "claims.sub", "locale": "context.locale"}
    assert list(contract.input_schema["properties"]) == ["query"]
    arguments, repairs = contract.read('{"query": "a"}', {"user_id": "42"}, ReadOptions(quick=True))
    assert (json.loads(arguments), repairs) == ({"query": "a", "user_id": 42}, [])


@pytest.mark.parametrize("hidden", [{}, {"user_id": "s3cr3t"}, {"user_id": float("nan")}])
def test_a_bad_hidden_value_names_only_its_source(hidden: dict[str, Any]) -> None:
    failure = refused("{}", hidden)
    assert failure.code == ErrorCode.MISSING_CONTEXT
    assert "claims.sub" in failure.message
    assert "s3cr3t" not in repr(failure)


@pytest.mark.parametrize("key", ["user_id", "userId", "USER-ID", "_user_id"])
@pytest.mark.parametrize("form", ['{"%s": 7}', "{'%s': None}", '"{\\"%s\\": 7}"'])
def test_a_model_cannot_send_a_hidden_field_to_an_open_schema(form: str, key: str) -> None:
    failure = refused(form % key, {"user_id": 1})
    assert [violation.rule for violation in failure.violations] == ["unknown_key"]
    assert not failure.suggestions


@pytest.mark.parametrize(
    "schema",
    [
        closed(a=closed(b={SOURCE: "context.b"})),
        closed(a={SOURCE: "header.a"}),
        closed(a={"type": "text"}),
        closed(a={"pattern": "("}),
        closed(a={"$ref": "#/$defs/absent"}),
        closed(a={"x-toolcar-error-code": "OOPS"}),
        closed(a={"$ref": "#/$defs/absent", SOURCE: "context.a"}),
        {"properties": {"a": {SOURCE: "context.a"}}, "required": 5},
        {"type": "array"},
    ],
)
def test_a_mistake_in_the_schema_stops_start_up(schema: dict[str, Any]) -> None:
    with pytest.raises(SetupError):
        JsonSchemaContract(schema, {})


def test_a_reference_is_never_fetched(tmp_path: Path) -> None:
    (target := tmp_path / "name.json").write_text('{"type": "string"}')
    with pytest.raises(SetupError, match="never fetched"):
        JsonSchemaContract(closed(a={"$ref": target.as_uri()}), {})


def test_other_dialects_become_json_schema() -> None:
    def schema(**properties: Any) -> dict[str, Any]:
        return {"type": "object", "properties": properties}

    given = schema(
        type={"type": "float", "minimum": 0, "exclusiveMinimum": True, "nullable": True},
        optional={"type": "any", "optional": True, "default": {"type": "dict"}},
        pair={"type": "tuple", "items": [{"type": "dict"}]},
    )
    assert JsonSchemaContract(given, {}).input_schema == schema(
        type={"type": ["number", "null"], "exclusiveMinimum": 0},
        optional={"default": {"type": "dict"}},
        pair={"type": "array", "prefixItems": [{"type": "object"}]},
    )
    assert given["properties"]["pair"]["type"] == "tuple"


@pytest.mark.parametrize(
    ("schema", "costly"),
    [
        (SearchOrders.model_json_schema(), False),
        (closed(a={"pattern": "^(a+)+$"}), False),
        (closed(a={"anyOf": [{"$ref": "#"}, {"type": "null"}]}), False),
        (closed(a={"pattern": "^(?!x)"}), True),
        (closed(a={"uniqueItems": True}), True),
        (closed(a={"anyOf": [{"$ref": "#"}, closed(a={"$ref": "#"})]}), True),
    ],
)
def test_superlinear_schemas_are_costly(schema: dict[str, Any], costly: bool) -> None:
    assert JsonSchemaContract(schema, {}).costly is costly


def test_a_process_compiles_a_pickled_contract_once() -> None:
    pickled = pickle.dumps(JsonSchemaContract(ORDERS, {}))
    assert pickle.loads(pickled) is pickle.loads(pickled)
    assert pickle.loads(pickled).read("", {"user_id": 1}, ReadOptions())[0] == b'{"user_id":1}'


@pytest.mark.parametrize("text", ['{"other":"A-7"}', '{"id":1,"ID":2}', '{"id":1,"ID":1}'])
@pytest.mark.parametrize("count", ["1", "1.0"])
def test_a_valid_extra_key_is_never_taken_for_a_field(text: str, count: str) -> None:
    job = {"properties": {"id": {"type": "integer"}}}
    contract = JsonSchemaContract({"properties": {"job": job, "n": {"type": "integer"}}}, {})
    written, _ = contract.read(f'{{"job": {text}, "n": {count}}}', {}, ReadOptions())
    assert json.loads(written) == {"job": json.loads(text), "n": 1}


@pytest.mark.parametrize("repair", [True, False])
def test_an_extra_key_that_spells_an_unset_field_is_refused(repair: bool) -> None:
    job = {"properties": {"dry_run": {"type": "boolean"}}}
    free = job | {"additionalProperties": True}
    jobs = {"items": {"anyOf": [job, {"type": "null"}], "type": ["object", "null"]}}
    contract = JsonSchemaContract({"properties": {"jobs": jobs, "free": free}}, {})
    with pytest.raises(Failure) as raised:
        contract.read('{"jobs": [{"dryRun": true}]}', {}, ReadOptions(repair=repair))
    assert [each.field for each in raised.value.violations] == ["jobs[0].dryRun"]
    text = '{"jobs":[{"dry_run":true}],"free":{"dryRun":true}}'
    assert contract.read(text, {}, ReadOptions(quick=True)) == (text.encode(), [])


def test_a_copy_of_a_contract_keeps_digits_too() -> None:
    contract = pickle.loads(pickle.dumps(JsonSchemaContract({}, {}, keeps_digits=True)))
    text = '{"a":[0.1234567890123456789]}'
    assert contract.read(text, {}, ReadOptions())[0] == text.encode()
    assert contract.read('{"a":0.30000000000000004}', {}, ReadOptions(quick=True))


def test_a_broken_reference_stops_start_up_even_where_it_has_no_effect() -> None:
    with pytest.raises(SetupError):
        JsonSchemaContract({"then": {"$ref": "other"}}, {})


def test_a_subschema_may_have_a_relative_id() -> None:
    contract = JsonSchemaContract({"properties": {"a": {"$id": "a", "type": "integer"}}}, {})
    assert contract.read('{"a": "1"}', {}, ReadOptions())[0] == b'{"a":1}'
