"""Rewrites a spec's schemas as JSON Schema: exact for requests, names alone for responses."""

import json
import re
from typing import Any

from toolcar.contracts.openapi.spec import Node, Spec
from toolcar.core.references import BRANCHES, subschemas
from toolcar.core.schema import Schema

_DEFS = "#/$defs/"
_BY_NAME = ("properties", "patternProperties", "dependentSchemas")
_LISTED = (*BRANCHES, "prefixItems")
_SINGLE = ("items", "additionalProperties", "not", "if", "then", "else", "contains")
_SINGLE_ON_INPUT = ("propertyNames", "unevaluatedProperties", "unevaluatedItems")
_COPIED = {
    *("type", "enum", "const", "format", "pattern", "description", "default", "multipleOf"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minLength", "maxLength"),
    *("minItems", "maxItems", "uniqueItems", "minContains", "maxContains", "contentEncoding"),
    *("minProperties", "maxProperties", "dependentRequired"),
}
# A scalar's place. Should an object come all the same, nothing in it passes.
_LEAF = {"additionalProperties": False}
_SIGNS_OF_A_SCALAR = {"enum", "const", "format", "pattern", "maxLength", "minimum", "maximum"}


class Rewriter:
    """Shared by a spec's operations, so that each named schema is rewritten once."""

    # The mark of the properties that never travel in this direction.
    absent: str

    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        self._references: dict[str, str] = {}
        self._names: dict[str, str] = {}
        # Each with the names that it refers to.
        self._definitions: dict[str, tuple[Any, list[str]]] = {}

    def rewrite(self, node: Any) -> Any:
        raise NotImplementedError

    def standalone(self, schema: Schema) -> Schema:
        """A rewritten schema, with all the definitions that it leads to."""
        found: dict[str, Any] = {}
        for name in (pending := _names_in(schema)):
            if name not in found:
                if name not in self._definitions:
                    definition = self.rewrite(self.spec.target(self._references[name]))
                    self._definitions[name] = definition, _names_in(definition)
                found[name], further = self._definitions[name]
                pending += further
        return {**schema, "$defs": found} if found else schema

    def parts(self, node: Any, keywords: tuple[str, ...] = ("allOf",)) -> list[Node]:
        """A schema of the spec, and those that it leads to by reference or by these keywords."""
        found: dict[int, Node] = {}
        for part in (pending := [node]):
            if isinstance(part, dict) and id(part) not in found:
                found[id(part)] = part
                pending += [self.spec.target(part["$ref"])] if "$ref" in part else []
                pending += [each for keyword in keywords for each in part.get(keyword) or ()]
        return list(found.values())

    def required(self, node: Any) -> set[str]:
        """The declared properties that are required in this direction."""
        parts = self.parts(node)
        lists = [part["required"] for part in parts if isinstance(part.get("required"), list)]
        declared = {name for part in parts for name in part.get("properties") or ()}
        return {n for n in declared - self._left_out(node) if any(n in each for each in lists)}

    def _left_out(self, node: Node) -> set[str]:
        return {
            name
            for part in self.parts(node)
            for name, field in (part.get("properties") or {}).items()
            if any(each.get(self.absent) is True for each in self.parts(field))
        }

    def _structure(self, node: Node, single: tuple[str, ...] = _SINGLE) -> Schema:
        """The keywords that hold other schemas."""
        result: Schema = {}
        for keyword, held in node.items():
            if keyword in _BY_NAME and held is not None:
                result[keyword] = {name: self.rewrite(child) for name, child in held.items()}
            elif keyword in _LISTED and held:
                result[keyword] = [self.rewrite(child) for child in held]
            elif keyword in single:
                result[keyword] = self.rewrite(held)
        if "$ref" in node:
            result["$ref"] = _DEFS + self._name(node["$ref"])
        if "properties" in result:
            for name in self._left_out(node):
                result["properties"].pop(name, None)
        return result

    def _name(self, reference: str) -> str:
        if reference not in self._names:
            name = re.sub(r"[^\w.-]", "_", reference.rstrip("#").rpartition("/")[2], flags=re.A)
            while name in self._references:
                name += "_"
            self._names[reference], self._references[name] = name, reference
        return self._names[reference]


class RequestRewriter(Rewriter):
    absent = "readOnly"

    def rewrite(self, node: Any) -> Any:
        if not isinstance(node, dict):
            return node if isinstance(node, bool) else {}
        result = {key: value for key, value in node.items() if key in _COPIED}
        result |= self._structure(node, _SINGLE + _SINGLE_ON_INPUT)
        if not isinstance(result.get("description", ""), str):
            del result["description"]
        if types_of(node) - {"null"} == {"string"} and isinstance(node.get("enum"), list):
            # Their author left out the quotes, as in `[1.0, true]`. No value could fit.
            result["enum"] = [
                json.dumps(v) if isinstance(v, int | float) else v for v in node["enum"]
            ]
        if isinstance(node.get("required"), list):
            result["required"] = list(dict.fromkeys(node["required"]))
        # One part may require what another part marks as read-only.
        if requiring := [part for part in (result, *result.get("allOf", ())) if _requires(part)]:
            left_out = self._left_out(node)
            for part in requiring:
                part["required"] = [name for name in part["required"] if name not in left_out]
                if not part["required"]:
                    del part["required"]
        if "discriminator" in node and "oneOf" in result and "anyOf" not in result:
            # The discriminator picks the branch, so a value may well fit several.
            result["anyOf"] = result.pop("oneOf")
        return _or_null(result) if node.get("nullable") is True else result


class ResponseRewriter(Rewriter):
    """Real APIs break their own types and rules in small ways, so only the names are kept."""

    absent = "writeOnly"

    def rewrite(self, node: Any) -> Any:
        if not isinstance(node, dict):
            return bool(node) if node is not None else {}
        result = self._structure(node, ("items", "additionalProperties", "then", "else"))
        parts = result.pop("allOf", [])
        for key in filter(result.__contains__, ("anyOf", "oneOf")):
            pairs = zip(result.pop(key), node[key], strict=True)
            parts.append({"anyOf": [_branch(new, old) for new, old in pairs]})
        parts += [result.pop(key) for key in ("then", "else") if key in result]
        parts += result.pop("dependentSchemas", {}).values()
        if result.get("additionalProperties") is False:
            # It would contradict what the other parts declare. `properties` closes it as well.
            del result["additionalProperties"]
            result.setdefault("properties", {})
        if parts:
            result["allOf"] = parts
        if not result and _is_scalar(node):
            result |= _LEAF
        elif not result and types_of(node) - {"null"} == {"array"}:
            result["items"] = {}  # Without its type it would stand for any object too.
        if isinstance(node.get("description"), str):
            result["description"] = node["description"]
        return result


def types_of(node: Node) -> set[str]:
    declared = node.get("type", [])
    # In YAML, `null` without its quotes is not the name but the value.
    return {name or "null" for name in (declared if isinstance(declared, list) else [declared])}


def _requires(schema: Any) -> bool:
    return isinstance(schema, dict) and "required" in schema


def _is_scalar(node: Node) -> bool:
    if types := types_of(node):
        return not types & {"object", "array"}
    return bool(_SIGNS_OF_A_SCALAR & node.keys())


def _branch(rewritten: Any, node: Any) -> Any:
    """A branch of a union must not come to stand for anything at all, and so open the others."""
    if not isinstance(node, dict):
        return rewritten
    if node.keys() - {"title", "description"} == {"nullable"}:
        return _LEAF
    if types_of(node) - {"null"} == {"object"} and rewritten.keys() <= {"description"}:
        return rewritten | {"additionalProperties": True}
    return rewritten


def _or_null(schema: Schema) -> Schema:
    if "type" not in schema or {"$ref", *BRANCHES} & schema.keys():
        wording: Schema = {
            key: schema.pop(key) for key in ("description", "default") if key in schema
        }
        return {"anyOf": [schema, {"type": "null"}], **wording} if schema else wording
    if "enum" in schema and None not in schema["enum"]:
        schema["enum"] = [*schema["enum"], None]
    return schema | {"type": [*sorted(types_of(schema) - {"null"}), "null"]}


def _names_in(schema: Any) -> list[str]:
    return [node["$ref"].removeprefix(_DEFS) for _, node in subschemas(schema) if "$ref" in node]
