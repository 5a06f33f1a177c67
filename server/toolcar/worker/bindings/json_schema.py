"""Binds a function to `@tool(input_schema=...)`: it takes the JSON values as keywords."""

from collections.abc import Callable, Mapping
from inspect import Parameter
from typing import Any

import jiter

from toolcar.core.schema import Schema
from toolcar.shaping.allowlist import fields_schema, schema_shaper
from toolcar.worker.bindings.binding import (
    Arguments,
    Binding,
    keyword_caller,
    parameters_of,
    takes_any_keyword,
)


def bind_schema(function: Callable[..., Any], plan: Mapping[str, Any]) -> Binding:
    input_schema: Schema = plan["input_schema"]
    fields = input_schema.get("properties", {})
    pass_fields = keyword_caller(function, fields)
    if not takes_any_keyword(function):
        input_schema = {**input_schema, "additionalProperties": False}
    # An optional field that the call leaves out must still fill a parameter without a default.
    unset = {
        name: fields[name].get("default") if isinstance(fields[name], dict) else None
        for name, parameter in parameters_of(function).items()
        if name in fields and parameter.default is Parameter.empty
    }
    unset_json = jiter.to_json(unset)

    def arguments(text: bytes) -> Arguments:
        return pass_fields(jiter.from_json(unset_json) | jiter.from_json(text))

    output_schema = plan["output_schema"]
    if output_schema is None and plan["output_fields"] is None:
        from toolcar.worker.bindings.type_hints import result_shaper

        shape, output_schema = result_shaper(function, plan)
    elif plan["output_fields"] is None:
        shape = schema_shaper(output_schema)
    else:
        output_schema = fields_schema(plan["output_fields"])
        shape = schema_shaper(output_schema)
    return Binding(arguments, shape, {"input_schema": input_schema, "output_schema": output_schema})
