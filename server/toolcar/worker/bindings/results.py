"""Shapes the result of a function that has no rpc."""

from collections.abc import Callable, Mapping
from typing import Any

from pydantic import ConfigDict, PydanticUserError, TypeAdapter, ValidationError
from pydantic_core import PydanticSerializationError

from toolcar.core.failure import SetupError
from toolcar.core.schema import Schema
from toolcar.shaping import BadResult, Shaper
from toolcar.shaping.allowlist import narrowed_shaper, schema_shaper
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
            "it has no return annotation, and no rpc has its name."
            " One of the two must declare what may come out."
        )
    with explaining("the return annotation"):
        adapter = _adapter(hints["return"])
        schema = output_schema_of(adapter)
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
        except UnicodeDecodeError:
            raise BadResult('holds bytes; give their model `ser_json_bytes="base64"`') from None

    return narrowed_shaper(shape, schema, plan["output_fields"])


def _adapter(hint: Any) -> TypeAdapter[Any]:
    try:
        return TypeAdapter(hint, config=_LOSSLESS)
    except PydanticUserError as error:
        if error.code != "type-adapter-config-unused":
            raise
    return TypeAdapter(hint)  # A model, dataclass or TypedDict has its own configuration.
