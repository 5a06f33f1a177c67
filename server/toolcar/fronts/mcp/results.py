"""MCP's results: a call's outcome, and the tools with output schemas that every outcome fits.

Clients check `structuredContent` against the listed schema and raise if it does not fit, by which
time the tool has had its effect. The sidecar has checked the result already, so where the two
could differ, the schema is the looser one.
"""

from functools import lru_cache
from typing import Any

import jiter

from toolcar.core.call import Call, Outcome
from toolcar.core.schema import MAX_EXACT_INTEGER, Schema
from toolcar.providers.schemas.walk import DEFINITIONS, transform, types_of, values_of, without

SHORTENED = "shortened_result"

# Validators disagree on the first three: JavaScript's refuses a date-time without a zone, and
# cannot compile `(?i)`. The rest would turn a looser part into a stricter whole.
_DROPPED = ("format", "pattern", "multipleOf", "not", "if", "then", "else", "unevaluatedProperties")
_STAYS_AT_ROOT = {"type", "properties", "title", "description", "$schema", "$id", *DEFINITIONS}


def write_result(call: Call, outcome: Outcome) -> dict[str, Any]:
    result: dict[str, Any] = {
        "resultType": "complete",
        "content": [{"type": "text", "text": outcome.content.decode()}],
        "isError": outcome.failure is not None,
    }
    # For the application; the model reads `content`.
    meta: dict[str, Any] = {}
    if call.repairs:
        meta["toolcar-repairs"] = [repair._asdict() for repair in call.repairs]
    if failure := outcome.failure:
        meta["toolcar-error"] = {
            "code": failure.code.name,
            "fault": failure.fault.name,
            "next_action": failure.next_action.name,
            "execution": failure.execution.name,
            "error_id": failure.error_id,
            "fallback_reply": outcome.fallback_reply,
        }
    else:
        value = jiter.from_json(outcome.content)
        # Not the whole result: many hosts hand the model this in place of the text.
        if call.whole_result is not None:
            value = {SHORTENED: value}
        result["structuredContent"] = value if isinstance(value, dict) else {"result": value}
    return result | {"_meta": meta} if meta else result


@lru_cache(maxsize=8)
def write_listing(exported: str) -> dict[str, Any]:
    tools = [
        tool | {"outputSchema": fitting_schema(tool["outputSchema"])}
        for tool in jiter.from_json(exported.encode())
    ]
    # The list depends on the caller's scopes, and a reload may change it at any time.
    return {"resultType": "complete", "tools": tools, "ttlMs": 0, "cacheScope": "private"}


def fitting_schema(schema: Schema) -> Schema:
    """Takes the exported output schema. Its properties stay at the root, where hosts look."""
    loose = transform(schema, _loosen)
    root = {key: value for key, value in loose.items() if key in _STAYS_AT_ROOT}
    whole = without(loose, *_STAYS_AT_ROOT)
    if not whole:
        return root
    if "additionalProperties" in whole:
        whole["properties"] = {name: {} for name in root.get("properties", ())}
    shortened = {
        "properties": {SHORTENED: {"description": "Parts of a result that is too long."}},
        "required": [SHORTENED],
    }
    return root | {"anyOf": [whole, shortened]}


def _loosen(node: Schema) -> Schema:
    node = without(node, *_DROPPED, "discriminator")
    if "patternProperties" in node:  # Without its patterns, their keys would count as additional.
        node = without(node, "patternProperties", "additionalProperties")
    if "oneOf" in node:  # Loosened branches may overlap.
        node["anyOf"] = node.pop("oneOf")
    # An integer beyond 2^53 is written as a string.
    kinds = types_of(node)
    if (values := values_of(node)) is not None:
        if not (wide := [str(v) for v in values if type(v) is int and _is_wide(v)]):
            return node
        return without(node, "const", "type") | {"enum": [*values, *wide]}
    if {"integer", "number"} & set(kinds) and "string" not in kinds and _may_be_wide(node):
        node["type"] = [*kinds, "string"]
    return node


def _may_be_wide(node: Schema) -> bool:
    least = node.get("minimum", node.get("exclusiveMinimum"))
    most = node.get("maximum", node.get("exclusiveMaximum"))
    return any(bound is None or _is_wide(bound) for bound in (least, most))


def _is_wide(number: float) -> bool:
    return abs(number) > MAX_EXACT_INTEGER
