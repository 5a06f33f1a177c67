"""Builds a model's validator anew where Pydantic's own would silently lose a key."""

from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel
from pydantic_core import PydanticCustomError, SchemaValidator, core_schema

from toolcar.core.references import subschemas
from toolcar.core.schema import Schema
from toolcar.worker.bindings.pydantic_errors import REPEATED_KEY

# Such a key has one spelling, or the contract admits only one.
_PLAIN_KEYS = ("any", "str", "int", "bool", "literal", "enum")
# Unless a string has one of these settings, or a model has it with `str_` in front.
_RESPELLING = ("strip_whitespace", "to_lower", "to_upper")
_WITH_FIELDS = ("model", "dataclass", "typed-dict")
# The other entries of a core schema are settings, which may hold any data.
_HOLD_SCHEMAS = ("schema", "fields", "choices", "steps", "definitions")


def lossless_validator(model: type[BaseModel], schema: Schema) -> SchemaValidator | None:
    """None if the model's own loses nothing. `schema` is what its input has been held to."""
    model.model_rebuild()  # In case its build was deferred.
    forbid_extra = _may_choose_the_smaller(schema)
    # A dataclass or TypedDict may inherit the setting, so one anywhere counts for all.
    respells_all = any(
        config.get(f"str_{setting}")
        for config in _configs_in(model.__pydantic_core_schema__)
        for setting in _RESPELLING
    )
    configs: dict[type, Any] = {}

    def rewrite(node: Any) -> Any:
        if isinstance(node, list | tuple):
            return type(node)(map(rewrite, node))
        if not isinstance(node, dict):
            return node
        if not isinstance(node.get("type"), str):  # fields by name, or choices by tag
            return {name: rewrite(each) for name, each in node.items()}
        node = {k: rewrite(v) if k.endswith(_HOLD_SCHEMAS) else v for k, v in node.items()}
        if forbid_extra:
            _forbid_what_is_ignored(node)
        if node["type"] == "model":
            configs[node["cls"]] = node.get("config")
        keys = node.get("keys_schema", {"type": "any"})
        respelt = keys["type"] == "str" and (respells_all or any(map(keys.get, _RESPELLING)))
        return node if keys["type"] in _PLAIN_KEYS and not respelt else _with_distinct_keys(node)

    rewritten = rewrite(model.__pydantic_core_schema__)
    if rewritten == model.__pydantic_core_schema__:
        return None
    # Otherwise each model in the schema would stand for its own validator.
    return SchemaValidator(rewritten, configs.get(model), _use_prebuilt=False)


def _configs_in(node: Any) -> Iterator[dict[str, Any]]:
    if isinstance(node, dict):
        if isinstance(node.get("type"), str):
            yield node.get("config", {})
            node = {key: held for key, held in node.items() if key.endswith(_HOLD_SCHEMAS)}
        node = list(node.values())
    for each in node if isinstance(node, list | tuple) else ():
        yield from _configs_in(each)


def _may_choose_the_smaller(schema: Schema) -> bool:
    """Of `Point | dict[str, int]` it would take `Point` for any object, and drop other keys."""
    return any(
        sum(branch.get("type", "object") in ("object", "array") for branch in node["anyOf"]) > 1
        for _, node in subschemas(schema)
        if "anyOf" in node
    )


def _forbid_what_is_ignored(node: dict[str, Any]) -> None:
    config = node.get("config", {})
    if node["type"] in _WITH_FIELDS and config.get("extra_fields_behavior") != "allow":
        node["config"] = config | {"extra_fields_behavior": "forbid"}
    if node.get("extra_behavior") == "ignore":
        node["extra_behavior"] = "forbid"


def _with_distinct_keys(mapping: Any) -> core_schema.CoreSchema:
    """Keep each key apart while it is read, so that "1" and "1.0" can be seen to meet."""
    after = core_schema.no_info_after_validator_function
    mapping["keys_schema"] = after(lambda key: (key, object()), mapping["keys_schema"])
    return after(_joined, mapping, ref=mapping.pop("ref", None))


def _joined(apart: dict[tuple[Any, object], Any]) -> dict[Any, Any]:
    entries = {key: value for (key, _), value in apart.items()}
    if len(entries) < len(apart):
        raise PydanticCustomError(REPEATED_KEY, "")
    return type(apart)(entries)
