"""Binds a function whose type hints and docstring are its contract."""

import inspect
import typing
from collections.abc import Callable, Mapping
from inspect import Parameter
from typing import Annotated, Any

import docstring_parser
from pydantic import BaseModel, ConfigDict, Field, RootModel, create_model
from pydantic.fields import FieldInfo

from toolcar.core.failure import SetupError
from toolcar.core.schema import Schema
from toolcar.worker.bindings.binding import (
    Arguments,
    Binding,
    definition_of,
    parameters_of,
    whole_caller,
)
from toolcar.worker.bindings.hints import explaining, hints_of
from toolcar.worker.bindings.ignored import check_context_defaults
from toolcar.worker.bindings.lossless import lossless_validator
from toolcar.worker.bindings.notes import parameter_notes
from toolcar.worker.bindings.pydantic_errors import validating
from toolcar.worker.bindings.pydantic_schemas import check_defaults, input_schema_of
from toolcar.worker.bindings.results import result_shaper

_BYTES_AS_BASE64 = ConfigDict(val_json_bytes="base64", ser_json_bytes="base64")


def bind_type_hints(function: Callable[..., Any], plan: Mapping[str, Any]) -> Binding:
    shape, output_schema = result_shaper(function, plan)
    hints, parameters = hints_of(function), parameters_of(function)
    sole_hint = hints.get(next(iter(parameters))) if len(parameters) == 1 else None
    check_context_defaults(parameter_notes(function))
    with explaining("a parameter's type"):
        if _is_model(sole_hint):
            model, pass_request = sole_hint, whole_caller(function)
        else:
            model, pass_request = _model_of(parameters, hints), _field_caller(list(parameters))
        input_schema = input_schema_of(model)
    check_defaults(input_schema)
    lossless = lossless_validator(model, input_schema)
    validate = validating(
        lossless.validate_json if lossless else model.model_validate_json, input_schema
    )
    schemas: dict[str, Schema | str] = {
        "description": _apply_docstring(function, input_schema),
        "input_schema": input_schema,
        "output_schema": output_schema,
    }
    return Binding(lambda text: pass_request(validate(text)), shape, schemas)


def _is_model(hint: Any) -> typing.TypeGuard[type[BaseModel]]:
    return inspect.isclass(hint) and issubclass(hint, BaseModel) and not issubclass(hint, RootModel)


def _model_of(parameters: Mapping[str, Parameter], hints: Mapping[str, Any]) -> type[BaseModel]:
    fields: dict[str, Any] = {}
    for number, (name, parameter) in enumerate(parameters.items()):
        if parameter.kind not in (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY):
            raise SetupError(f"`{parameter}` cannot be part of a contract; name each parameter")
        if name not in hints:
            raise SetupError(f"parameter `{name}` has no type hint; add one")
        hint, default = hints[name], parameter.default
        base, *notes = typing.get_args(hint) if typing.get_origin(hint) is Annotated else [hint]
        # Agent frameworks take a bare string for the description.
        notes = [Field(description=note) if isinstance(note, str) else note for note in notes]
        if isinstance(default, FieldInfo):
            notes, default = [*notes, default], Parameter.empty
        # A parameter may be called `json`, `copy` or `_id`, which a model's field may not.
        # The alias comes first, so that one of the user's own wins.
        hint = Annotated[base, Field(alias=name), *notes]
        fields[f"field_{number}"] = hint if default is Parameter.empty else (hint, default)
    return create_model("Arguments", __config__=_BYTES_AS_BASE64, **fields)


def _field_caller(names: list[str]) -> Callable[[BaseModel], Arguments]:
    return lambda request: ((), dict(zip(names, vars(request).values(), strict=True)))


def _apply_docstring(function: Callable[..., Any], input_schema: Schema) -> str:
    """Describe the fields that have no description yet, and return the tool's own."""
    docstring = docstring_parser.parse(inspect.getdoc(definition_of(function)) or "")
    for documented in docstring.params:
        if (field := input_schema["properties"].get(documented.arg_name)) is not None:
            field.setdefault("description", " ".join((documented.description or "").split()))
    of_model: str = input_schema.pop("description", "")
    return (docstring.description or of_model).strip()
