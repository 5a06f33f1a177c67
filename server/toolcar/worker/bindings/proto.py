"""Binds a function to an rpc: it takes the fields, one Protobuf message or one Pydantic model."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import jiter

from toolcar.core.failure import SetupError
from toolcar.core.schema import Schema
from toolcar.shaping import message_shaper
from toolcar.shaping.natives import native_converter
from toolcar.worker.bindings.binding import (
    Arguments,
    Binding,
    annotation_of,
    keyword_caller,
    parameters_of,
    whole_caller,
)


def bind_rpc(function: Callable[..., Any], plan: Mapping[str, Any]) -> Binding:
    shape = message_shaper(plan["output_schema"])
    fields = plan["input_schema"].get("properties", {})
    parameters = list(parameters_of(function))
    if len(parameters) == 1 and parameters[0] not in fields:
        annotation = annotation_of(function, parameters[0])
        if build := _whole_request(annotation, plan):
            pass_whole = whole_caller(function)
            return Binding(lambda text: pass_whole(build(text)), shape)
    pass_fields = keyword_caller(function, fields)
    to_native = native_converter(plan["input_schema"])

    def arguments(text: bytes) -> Arguments:
        return pass_fields(to_native(jiter.from_json(text)))

    return Binding(arguments, shape)


def _whole_request(annotation: Any, plan: Mapping[str, Any]) -> Callable[[bytes], Any] | None:
    if hasattr(annotation, "model_validate"):
        return _model_builder(annotation, plan["input_schema"])
    if hasattr(annotation, "from_json") and hasattr(annotation, "desc"):
        return annotation.from_json  # type: ignore[no-any-return]
    if hasattr(annotation, "ListFields"):
        return _message_parser(annotation, plan)
    return None


def _model_builder(model: Any, schema: Schema) -> Callable[[bytes], Any]:
    from toolcar.worker.bindings.lossless import lossless_validator
    from toolcar.worker.bindings.pydantic_errors import validating

    fields = model.model_fields
    known = [*fields, *(field.validation_alias for field in fields.values())]
    dropped = [name for name in schema.get("properties", ()) if name not in known]
    if dropped and model.model_config.get("extra") != "allow":
        raise SetupError(f"{model.__name__} lacks the contract's field `{dropped[0]}`; add it")
    # A field that is not set is left out, so that the model's own default applies.
    to_native = native_converter(schema, keep_unset=False)
    lossless = lossless_validator(model, schema)
    read = lossless.validate_python if lossless else model.model_validate
    validate = validating(partial(read, by_alias=True, by_name=True), schema)
    return lambda text: validate(to_native(jiter.from_json(text)))


def _message_parser(annotation: Any, plan: Mapping[str, Any]) -> Callable[[bytes], Any]:
    from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory

    pool = descriptor_pool.DescriptorPool()
    for file in descriptor_pb2.FileDescriptorSet.FromString(plan["descriptors"]).file:
        pool.Add(file)
    request = pool.FindMessageTypeByName(plan["input_type"])
    if annotation.DESCRIPTOR is None:  # plain `Message`: there is no generated class
        annotation = message_factory.GetMessageClass(request)
    elif missing := request.fields_by_name.keys() - annotation.DESCRIPTOR.fields_by_name.keys():
        raise SetupError(
            f"{annotation.__name__} lacks the field `{min(missing)}` of {request.full_name};"
            " generate its code again"
        )
    return lambda text: json_format.Parse(text, annotation(), descriptor_pool=pool)
