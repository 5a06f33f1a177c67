"""Says in the description what a dialect has no keyword for. The sidecar still enforces it."""

from collections.abc import Iterable
from typing import Any

import msgspec

from toolcar.core.schema import ONEOFS, Schema
from toolcar.providers.schemas.walk import without

_SENTENCES = {
    "minimum": "At least {}.",
    "maximum": "At most {}.",
    "exclusiveMinimum": "More than {}.",
    "exclusiveMaximum": "Less than {}.",
    "multipleOf": "A multiple of {}.",
    "minLength": "Min length {}.",
    "maxLength": "Max length {}.",
    "minItems": "Min items {}.",
    "maxItems": "Max items {}.",
    "minProperties": "Min keys {}.",
    "maxProperties": "Max keys {}.",
    "uniqueItems": "No duplicates.",
    "deprecated": "Deprecated.",
    "default": "Default: {}.",
    "examples": "Examples: {}.",
    "const": "Must be {}.",
    "enum": "One of {}.",
    "not": "Must not match {}.",
    "propertyNames": "Keys match {}.",
}
# Their values are written bare, since JSON would double each backslash.
_BARE = {
    "pattern": "Matches /{}/.",
    "format": "Format: {}.",
    "contentEncoding": "Encoding: {}.",
    "contentMediaType": "Media type: {}.",
}
# A range reads from low to high, in whatever order its contract gives it.
_FIRST = ("minimum", "exclusiveMinimum")
_HOW_MANY = {"anyOf": "at least one", "oneOf": "exactly one", "allOf": "all"}


def into_description(node: Schema, keywords: Iterable[str]) -> Schema:
    """Replace those of these keywords that the node has by sentences."""
    moved = sorted((key for key in keywords if key in node), key=lambda key: key not in _FIRST)
    return with_sentences(without(node, *moved), *(_sentence(key, node[key]) for key in moved))


def with_sentences(node: Schema, *sentences: str) -> Schema:
    if not any(sentences):
        return node
    text = node.get("description", "").rstrip()
    if text and text[-1] not in ".!?:":
        text += "."
    return {**node, "description": " ".join(filter(None, (text, *sentences)))}


def _sentence(keyword: str, value: Any) -> str:
    if value is None and keyword == "default":
        return ""
    if value is False and keyword in ("uniqueItems", "deprecated"):
        return ""
    if keyword == ONEOFS:
        groups = (", ".join(group) for group in value if len(group) > 1)
        return " ".join(f"Set at most one of: {names}." for names in groups)
    if keyword in _BARE:
        return _BARE[keyword].format(value)
    text = msgspec.json.encode(value).decode()
    if keyword not in _HOW_MANY:
        return _SENTENCES.get(keyword, keyword + ": {}.").format(text)
    if all(branch.keys() == {"required"} for branch in value):
        choices = ", ".join(" with ".join(branch["required"]) for branch in value)
        return f"Set {_HOW_MANY[keyword]} of: {choices}."
    return f"Must match {_HOW_MANY[keyword]} of {text}."
