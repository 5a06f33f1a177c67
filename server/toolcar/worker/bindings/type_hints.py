"""Binds a function whose type hints and docstring are its contract."""

import inspect
import typing
from collections.abc import Callable, Mapping
from inspect import Parameter
from typing import Annotated, Any

import docstring_parser
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PydanticUserError,
    RootModel,
    TypeAdapter,
    ValidationError,
    create_model,
)
from pydantic.fields import FieldInfo
from pydantic_core import PydanticSerializationError, SchemaError

from toolcar.core.failure import SetupError
from toolcar.core.schema import Schema
from toolcar.shaping import BadResult, Shaper
from toolcar.shaping.allowlist import fields_schema, schema_shaper
from toolcar.worker.bindings.binding import Arguments, Binding, parameters_of
from toolcar.worker.bindings.pydantic_errors import bad_result, validating
from toolcar.worker.bindings.pydantic_schemas import input_schema_of, output_schema_of


def bind_type_hints(function: Callable[..., Any], plan: Mapping[str, Any]) -> Binding:
    shape, output_schema = result_shaper(function, plan)
    docstring = docstring_parser.parse(inspect.getdoc(function) or "")
    hints = _hints(function)
    parameters = list(parameters_of(function).values())
    takes_model = len(parameters) == 1 and _is_model(hints.get(parameters[0].name))
    try:
        model = hints[parameters[0].name] if takes_model else _model_of(parameters, hints)
        input_schema = input_schema_of(model)
    except (PydanticUserError, SchemaError) as error:
        raise _unusable("a parameter's type", error) from None
    for documented in docstring.params:
        if (field := input_schema["properties"].get(documented.arg_name)) is not None:
            field.setdefault("description", " ".join((documented.description or "").split()))
    validate = validating(model.model_validate_json, input_schema)

    def arguments(text: bytes) -> Arguments:
        request = validate(text)
        if takes_model:
            return (request,), {}
        return (), dict(zip((p.name for p in parameters), vars(request).values(), strict=True))

    description = (docstring.description or input_schema.get("description", "")).strip()
    input_schema.pop("description", None)
    schemas = {"input_schema": input_schema, "output_schema": output_schema}
    return Binding(arguments, shape, {**schemas, "description": description})


def result_shaper(function: Callable[..., Any], plan: Mapping[str, Any]) -> tuple[Shaper, Schema]:
    """The shaper and schema that the return annotation gives, narrowed by `output_fields`."""
    hints = _hints(function)
    if "return" not in hints:
        raise SetupError(
            f"it has no return annotation, and no rpc has its name{plan['near_rpc']}."
            " One of the two must declare what may come out."
        )
    try:
        adapter: TypeAdapter[Any] = TypeAdapter(hints["return"])
        schema = output_schema_of(adapter)
    except (PydanticUserError, SchemaError) as error:
        raise _unusable("the return annotation", error) from None
    # Pydantic trusts an instance, though it may have been changed since it was validated,
    # and passes a model's extra fields on. The schema does neither.
    check = schema_shaper(schema)

    def shape(result: Any) -> Any:
        try:
            value = adapter.validate_python(
                result, from_attributes=True, extra="ignore", by_alias=True, by_name=True
            )
            return check(adapter.dump_python(value, mode="json", by_alias=True, warnings=False))
        except ValidationError as error:
            raise bad_result(error, schema) from None
        except PydanticSerializationError:
            raise BadResult("holds a value that has no JSON form") from None

    if plan["output_fields"] is None:
        return shape, schema
    narrowed = fields_schema(plan["output_fields"])
    narrow = schema_shaper(narrowed)
    return lambda result: narrow(shape(result)), narrowed


def _hints(function: Callable[..., Any]) -> dict[str, Any]:
    try:
        return typing.get_type_hints(function, include_extras=True)
    except (NameError, TypeError) as error:
        raise SetupError(f"a type hint cannot be resolved: {error}. Import the type.") from None


def _is_model(hint: Any) -> bool:
    return inspect.isclass(hint) and issubclass(hint, BaseModel) and not issubclass(hint, RootModel)


def _model_of(parameters: list[Parameter], hints: Mapping[str, Any]) -> type[BaseModel]:
    fields: dict[str, Any] = {}
    for number, parameter in enumerate(parameters):
        if parameter.kind not in (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY):
            raise SetupError(f"`{parameter}` cannot be part of a contract; name each parameter")
        if parameter.name not in hints:
            raise SetupError(f"parameter `{parameter.name}` has no type hint; add one")
        hint, default = hints[parameter.name], parameter.default
        # A parameter may be called `json`, `copy` or `_id`, which a model's field may not.
        # The alias comes first, so that one of the user's own wins.
        base, *notes = typing.get_args(hint) if typing.get_origin(hint) is Annotated else [hint]
        if isinstance(default, FieldInfo):
            notes, default = [*notes, default], Parameter.empty
        hint = Annotated[base, Field(alias=parameter.name), *notes]
        fields[f"field_{number}"] = hint if default is Parameter.empty else (hint, default)
    config = ConfigDict(val_json_bytes="base64", ser_json_bytes="base64")
    return create_model("Arguments", __config__=config, **fields)


def _unusable(what: str, error: Exception) -> SetupError:
    reason = str(error).partition("\n")[0].partition(". Set ")[0]
    return SetupError(f"{what} has no JSON form ({reason}). Use plain types or a Pydantic model.")
