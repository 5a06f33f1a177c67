"""Shapes the result of a function that has no rpc."""

from collections.abc import Callable, Mapping
from typing import Any

from pydantic import ConfigDict, PydanticUserError, TypeAdapter, ValidationError
from pydantic_core import PydanticSerializationError, SchemaSerializer

from toolcar.core.failure import SetupError
from toolcar.core.schema import Schema
from toolcar.shaping import BadResult, Shaper
from toolcar.shaping.allowlist import Allowlist, narrowed_shaper, schema_shaper
from toolcar.shaping.complaints import NOTHING_DECLARED, is_misplaced, refusing_strangers
from toolcar.worker.bindings.hints import explaining, hints_of
from toolcar.worker.bindings.pydantic_errors import bad_result
from toolcar.worker.bindings.pydantic_schemas import output_schema_of

# By default Pydantic writes bytes as if they were text, and a NaN inside `Any` as null.
_LOSSLESS = ConfigDict(ser_json_bytes="base64", ser_json_inf_nan="constants")


def result_shaper(function: Callable[..., Any], plan: Mapping[str, Any]) -> tuple[Shaper, Schema]:
    """The shaper and schema that the return annotation gives, narrowed by `output_fields`."""
    hints = hints_of(function)
    if "return" not in hints:
        raise SetupError(
            "it has no return annotation, and no unary rpc has its name."
            " One of the two must declare what may come out."
        )
    with explaining("the return annotation"):
        adapter, config = _adapter(hints["return"])
        schema = output_schema_of(adapter)
        write = (
            SchemaSerializer(adapter.core_schema, config).to_python
            if config
            else adapter.dump_python
        )
    # Pydantic trusts an instance, though it may have been changed since it was validated,
    # and passes a model's extra fields on. The schema does neither.
    check, names = schema_shaper(schema), Allowlist(schema).fields

    def shape(result: Any) -> Any:
        try:
            value = adapter.validate_python(
                result, from_attributes=True, extra="ignore", by_alias=True, by_name=True
            )
            shaped = check(write(value, mode="json", by_alias=True, warnings=False))
            if (
                value is not result
                and _took_nothing(value, result)
                and (not isinstance(result, Mapping) or is_misplaced(result, shaped, names))
            ):
                raise BadResult(NOTHING_DECLARED)
            return shaped
        except ValidationError as error:
            raise bad_result(error, schema) from None
        except PydanticSerializationError:
            raise BadResult("holds a value that has no JSON form") from None
        except UnicodeDecodeError:
            raise BadResult('holds bytes; give their model `ser_json_bytes="base64"`') from None

    if plan["output_fields"] is None:
        return shape, schema
    narrow, narrowed = narrowed_shaper(shape, schema, plan["output_fields"])
    return refusing_strangers(narrow, narrowed), narrowed


def _took_nothing(value: Any, result: Any) -> bool:
    """Whether a record that was made of the result is all defaults."""
    if (given := getattr(value, "__pydantic_fields_set__", None)) is not None:
        return not given and bool(type(value).model_fields) and not isinstance(result, type(value))
    if type(result) is dict and (fields := getattr(value, "__dataclass_fields__", None)):
        # Pydantic's own dataclasses may fill a field from another key.
        return result.keys().isdisjoint(fields) and not hasattr(value, "__pydantic_fields__")
    return type(value) is dict and not value


def _adapter(hint: Any) -> tuple[TypeAdapter[Any], Any]:
    """With the settings to write its values by, where the adapter's own would lose a NaN."""
    try:
        return TypeAdapter(hint, config=_LOSSLESS), None
    except PydanticUserError as error:
        if error.code != "type-adapter-config-unused":
            raise
    # A model, dataclass or TypedDict has its own configuration.
    own = getattr(hint, "model_config", None) or getattr(hint, "__pydantic_config__", {})
    writing = {name: setting for name, setting in own.items() if "ser" in name}
    return TypeAdapter(hint), {"ser_json_inf_nan": "constants", **writing}
