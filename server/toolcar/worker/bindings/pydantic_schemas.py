"""The JSON Schemas of Pydantic's types, as contracts."""

import math
import re
from typing import Any

import jiter
import jsonschema_rs
from pydantic import AliasChoices, BaseModel, TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from toolcar.api import FromContext
from toolcar.core.failure import SetupError
from toolcar.core.references import subschemas
from toolcar.core.schema import ALSO_NAMED, CALENDAR, EXACT, FLOAT, FOREIGN_PATTERN, Schema

_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minLength", "maxLength")
# Or "1" and "01" would become one key.
_KEY_FORMS: dict[str, Schema] = {
    "int": {"pattern": "^(0|-?[1-9][0-9]*)$"},
    "bool": {"enum": ["true", "false"]},
}
# To Pydantic é is a word character. To JSON Schema only ASCII has any.
_WORD_CLASS = re.compile(r"\\[wWbB]")


class _Faithful(GenerateJsonSchema):
    """Admits all that Pydantic does, and leaves out the titles."""

    # A sentinel is a fine default, though the model cannot be shown it.
    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}  # noqa: RUF012

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def bytes_schema(self, schema: Any) -> JsonSchemaValue:
        node = super().bytes_schema(schema)
        # Pydantic counts the bytes, and JSON Schema the characters that they are written in.
        if "maxLength" in node and node.get("format") == "base64url":
            node["maxLength"] = 4 * math.ceil(node["maxLength"] / 3)
        return node

    def str_schema(self, schema: Any) -> JsonSchemaValue:
        node = super().str_schema(schema)
        has_flags = getattr(schema.get("pattern"), "flags", 0) & ~re.UNICODE
        if has_flags or _WORD_CLASS.search(node.get("pattern", "")):
            node[FOREIGN_PATTERN] = True
        return node

    def dict_schema(self, schema: Any) -> JsonSchemaValue:
        node = super().dict_schema(schema)
        options = self.resolve_ref_schema(node.get("propertyNames", {})).get("enum", ())
        if any(type(option) is int for option in options):  # A key is text in JSON.
            node["propertyNames"] = {"enum": list(map(str, options))}
        return node


class _Closed(_Faithful):
    """Refuses what Pydantic would silently drop or change, such as an unknown key."""

    def date_schema(self, schema: Any) -> JsonSchemaValue:
        return super().date_schema(schema) | {CALENDAR: True}

    def datetime_schema(self, schema: Any) -> JsonSchemaValue:
        return super().datetime_schema(schema) | {CALENDAR: True}

    def float_schema(self, schema: Any) -> JsonSchemaValue:
        return super().float_schema(schema) | {FLOAT: True}

    def decimal_schema(self, schema: Any) -> JsonSchemaValue:
        node = super().decimal_schema(schema)
        for branch in node.get("anyOf", ()):
            if branch.get("type") == "number":
                branch[EXACT] = True
                branch.pop(FLOAT, None)  # Pydantic describes it as one, but it holds any size.
        return node

    def dict_schema(self, schema: Any) -> JsonSchemaValue:
        node = super().dict_schema(schema)
        if form := _KEY_FORMS.get(schema.get("keys_schema", {}).get("type")):
            node.setdefault("propertyNames", form)
        return node

    def model_schema(self, schema: Any) -> JsonSchemaValue:
        return _close(super().model_schema(schema))

    def dataclass_schema(self, schema: Any) -> JsonSchemaValue:
        return _close(super().dataclass_schema(schema))

    def typed_dict_schema(self, schema: Any) -> JsonSchemaValue:
        return _close(super().typed_dict_schema(schema))


def _close(schema: JsonSchemaValue) -> JsonSchemaValue:
    if "properties" in schema:
        schema.setdefault("additionalProperties", False)
    return schema


def input_schema_of(model: type[BaseModel]) -> Schema:
    schema = _rooted(model.model_json_schema(schema_generator=_Closed))
    for name, field in model.model_fields.items():
        if any(isinstance(note, FromContext) for note in field.metadata):
            alias = field.validation_alias or name
            keys = alias.choices if isinstance(alias, AliasChoices) else [alias]
            if not all(isinstance(key, str) for key in keys):
                raise SetupError("a FromContext field can be set by its AliasPath; remove that")
            # Where extra keys are allowed, these would fill the field or replace it in a dump.
            names = [*keys, name, field.serialization_alias or name]
            key = next(key for key in names if key in schema["properties"])
            schema["properties"][key][ALSO_NAMED] = names
    return schema


def check_defaults(schema: Schema) -> None:
    """Pydantic does not. Only plain scalars are checked: the schema shows others changed."""
    for pointer, node in subschemas(schema):
        rules = {keyword: node[keyword] for keyword in ("enum", *_BOUNDS) if keyword in node}
        if rules and node.get("default") is not None and "format" not in node:
            for error in jsonschema_rs.iter_errors(rules, node["default"]):
                raise SetupError(
                    f"the default of `{pointer[-1]}` breaks its own `{error.schema_path[-1]}`."
                    " Change one of them, or make the default None."
                )


def output_schema_of(adapter: TypeAdapter[Any]) -> Schema:
    schema = _rooted(adapter.json_schema(mode="serialization", schema_generator=_Faithful))
    for _, node in subschemas(schema):
        if node.pop(FOREIGN_PATTERN, False):
            node.pop("pattern", None)
    return schema


def _rooted(schema: Schema) -> Schema:
    """Spell out a root that is only a reference, as that of a recursive model is."""
    if reference := schema.pop("$ref", None):
        schema = {**schema["$defs"][reference.rpartition("/")[2]], **schema}
    schema.pop("title", None)
    copy: Schema = jiter.from_json(jiter.to_json(schema))
    return copy
