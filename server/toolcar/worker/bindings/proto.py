"""Binds a function to an rpc: it takes the fields, one Protobuf message or one Pydantic model."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import jiter

from toolcar.core.failure import SetupError
from toolcar.core.schema import Schema
from toolcar.shaping import Shaper, message_shaper
from toolcar.shaping.complaints import refusing_strangers
from toolcar.shaping.natives import native_converter
from toolcar.worker.bindings.binding import (
    Arguments,
    Binding,
    annotation_of,
    keyword_caller,
    parameters_of,
    whole_caller,
)
from toolcar.worker.bindings.ignored import (
    PROTO_REMEDY,
    check_context,
    check_overridden_defaults,
    hinted_rules,
)
from toolcar.worker.bindings.notes import Note, model_notes, parameter_notes


def bind_rpc(function: Callable[..., Any], plan: Mapping[str, Any]) -> Binding:
    shape = _result_shaper(function, plan["output_schema"])
    fields = plan["input_schema"].get("properties", {})
    parameters = list(parameters_of(function))
    if len(parameters) == 1 and parameters[0] not in fields:
        annotation = annotation_of(function, parameters[0])
        if build := _whole_request(annotation, plan):
            pass_whole = whole_caller(function)
            return Binding(lambda text: pass_whole(build(text)), shape)
    pass_fields = keyword_caller(function, fields)
    notes = parameter_notes(function)
    check_context(notes, plan["input_schema"], PROTO_REMEDY, fills_unset=True)
    check_overridden_defaults(notes, plan["input_schema"])
    to_native = native_converter(plan["input_schema"])

    def arguments(text: bytes) -> Arguments:
        return pass_fields(to_native(jiter.from_json(text)))

    return Binding(arguments, shape, {"rules": hinted_rules(function, notes)})


def _result_shaper(function: Callable[..., Any], schema: Schema) -> Shaper:
    if inspect.isgeneratorfunction(function) and len(schema.get("properties", [None])) != 1:
        raise SetupError("`yield` fills only an output message of one list. Use `return`.")
    return refusing_strangers(message_shaper(schema), schema, closed=True)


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
    check_context(_by_contract_name(model, schema), schema, PROTO_REMEDY, fills_unset=False)
    # A field that is not set is left out, so that the model's own default applies.
    to_native = native_converter(schema, keep_unset=False)
    lossless = lossless_validator(model, schema)
    read = lossless.validate_python if lossless else model.model_validate
    validate = validating(partial(read, by_alias=True, by_name=True), schema)
    return lambda text: validate(to_native(jiter.from_json(text)))


def _by_contract_name(model: Any, schema: Schema) -> Iterator[Note]:
    """A model's notes, under each name by which the contract fills their field."""
    for note in model_notes(model):
        _, name, *below = note.path
        alias = model.model_fields[name].validation_alias
        spellings = [name, *getattr(alias, "choices", [alias])]
        keys = [getattr(each, "path", [each])[0] for each in spellings]
        for key in [key for key in keys if key in schema.get("properties", ())] or [name]:
            yield note._replace(path=("properties", key, *below))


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
