"""Binds a function to `@tool(input_schema=...)`: it takes the JSON values as keywords."""

import keyword
from collections.abc import Callable, Mapping
from inspect import Parameter
from typing import Any

import jiter

from toolcar.core.references import IN_PLACE
from toolcar.core.schema import Schema
from toolcar.reading.document import Document
from toolcar.shaping import Shaper
from toolcar.shaping.allowlist import fields_schema, narrowed_shaper, schema_shaper
from toolcar.shaping.complaints import refusing_strangers
from toolcar.worker.bindings.binding import (
    Arguments,
    Binding,
    keyword_caller,
    parameters_of,
    takes_any_keyword,
)
from toolcar.worker.bindings.ignored import SCHEMA_REMEDY, check_context, hinted_rules
from toolcar.worker.bindings.notes import parameter_notes


def bind_schema(function: Callable[..., Any], plan: Mapping[str, Any]) -> Binding:
    input_schema: Schema = plan["input_schema"]
    fields = _fields(input_schema)
    pass_fields = keyword_caller(function, fields)
    notes = parameter_notes(function)
    check_context(notes, input_schema, SCHEMA_REMEDY, fills_unset=False)
    if not takes_any_keyword(function):
        properties = {name: {} for name in fields} | input_schema.get("properties", {})
        input_schema = {**input_schema, "properties": properties, "additionalProperties": False}
    unset_json = jiter.to_json(_unset_values(function, fields))

    def arguments(text: bytes) -> Arguments:
        return pass_fields(jiter.from_json(unset_json) | jiter.from_json(text))

    shape, output_schema = _result_shaper(function, plan)
    schemas = {"input_schema": input_schema, "output_schema": output_schema}
    return Binding(arguments, shape, {**schemas, "rules": hinted_rules(function, notes)})


def _fields(schema: Schema) -> dict[str, Any]:
    """The top-level fields, with those that a reference or a branch declares."""
    parts = [schema]
    if any(keyword in schema for keyword in IN_PLACE):
        document = Document(schema)
        parts = [document[pointer] for pointer in document.closure([()], *IN_PLACE)]
    fields: dict[str, Any] = {}
    for part in parts:
        fields |= {n: field for n, field in part.get("properties", {}).items() if n not in fields}
    return fields


def _unset_values(function: Callable[..., Any], fields: Mapping[str, Any]) -> dict[str, Any]:
    """An optional field that the call leaves out must still fill a parameter without a default."""
    needed = {n for n, p in parameters_of(function).items() if p.default is Parameter.empty}
    return {
        name: field.get("default") if isinstance(field, dict) else None
        for name, field in fields.items()
        if name in needed or (keyword.iskeyword(name) and f"{name}_" in needed)
    }


def _result_shaper(function: Callable[..., Any], plan: Mapping[str, Any]) -> tuple[Shaper, Schema]:
    if (schema := plan["output_schema"]) is not None:
        shape, schema = narrowed_shaper(schema_shaper(schema), schema, plan["output_fields"])
    elif plan["output_fields"] is not None:
        schema = fields_schema(plan["output_fields"])
        shape = schema_shaper(schema)
    else:
        from toolcar.worker.bindings.results import result_shaper  # This loads Pydantic.

        return result_shaper(function, plan)
    return refusing_strangers(shape, schema), schema
