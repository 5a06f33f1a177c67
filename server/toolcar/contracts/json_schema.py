"""A contract given as JSON Schema: that of an imported tool, or the one that Pydantic writes."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import lru_cache
from graphlib import CycleError, TopologicalSorter
from typing import Any

import jiter

from toolcar.core.codes import ErrorCode
from toolcar.core.failure import Failure, SetupError
from toolcar.core.references import children, subschemas
from toolcar.core.schema import ERROR_CODE, Schema
from toolcar.core.tool import ReadOptions, Repair
from toolcar.reading import Reader, refusal, split_hidden
from toolcar.reading.document import Document

_TYPE_NAMES = {
    "object": ("dict", "map", "hashmap"),
    "array": ("list", "tuple", "arraylist"),
    "number": ("float", "double"),
    "integer": ("int", "long"),
    "string": ("str", "char"),
    "boolean": ("bool",),
    "null": ("none",),
}
_TYPES = {alias: name for name, aliases in _TYPE_NAMES.items() for alias in (name, *aliases)}
# Keywords that check one value against a further subschema.
_REVISITING = {"allOf", "not", "if", "dependentSchemas", "contains", "patternProperties"}
_ALWAYS_COSTLY = {"unevaluatedProperties", "unevaluatedItems", "$dynamicRef"}


class JsonSchemaContract:
    checks_results = False

    def __init__(
        self, input_schema: Schema, output_schema: Schema, keeps_digits: bool = False
    ) -> None:
        """`keeps_digits` is for arguments that travel on as JSON, and never become floats."""
        self._keeps_digits = keeps_digits
        try:
            self._source = jiter.to_json([input_schema, output_schema])
        except (TypeError, ValueError, RecursionError) as error:
            raise SetupError(f"The schema is not plain JSON ({error}). Correct it.") from None
        whole, self.output_schema = map(normalised, jiter.from_json(self._source))
        if not isinstance(whole, dict) or whole.setdefault("type", "object") != "object":
            raise SetupError('A tool takes an object. Give its input schema "type": "object".')
        Document(self.output_schema)
        self.whole_schema: Schema = whole
        self.input_schema, hidden, self._hidden_values = split_hidden(whole)
        self.hidden: Mapping[str, str] = hidden
        self._reader = Reader(self.input_schema, keeps_digits=keeps_digits)
        self.costly = _is_costly(self._reader.document)

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self._source, self._keeps_digits)

    def read(
        self, arguments: str | bytes, hidden: Mapping[str, Any], options: ReadOptions
    ) -> tuple[bytes, list[Repair]]:
        # The application's mistake comes first: no retry by the model could mend it.
        supplied = self._hidden_values.read(hidden)
        try:
            text = arguments if isinstance(arguments, str) else arguments.decode()
        except UnicodeDecodeError:
            raise Failure(ErrorCode.INVALID_JSON) from None
        (value, repairs, problems), written = self._reader.read_with_json(text, options)
        if problems:
            raise refusal(problems)
        return jiter.to_json(value | supplied) if supplied else written, repairs

    def check_result(self, result: bytes) -> None:
        """The executor has shaped and checked the result already."""


@lru_cache(maxsize=4096)
def _restore(source: bytes, keeps_digits: bool) -> JsonSchemaContract:
    input_schema, output_schema = jiter.from_json(source)
    return JsonSchemaContract(input_schema, output_schema, keeps_digits)


def normalised(schema: Any) -> Any:
    """Rewrite Python's type names, OpenAPI 3.0 and older drafts as draft 2020-12, in place."""
    for _, node in subschemas(schema):
        _rename_types(node)
        _upgrade(node)
        if node.get(ERROR_CODE, "INVALID_ARGUMENTS") not in list(ErrorCode.__members__):
            raise SetupError(f"{ERROR_CODE} is {node[ERROR_CODE]!r}. Name an ErrorCode.")
    return schema


def _rename_types(node: Schema) -> None:
    if "type" not in node:
        return
    listed = node["type"] if isinstance(node["type"], list) else [node["type"]]
    if node.pop("nullable", None) is True:
        listed = [*listed, "null"]
    names = list(dict.fromkeys(_TYPES.get(str(name).lower(), str(name)) for name in listed))
    if {"any", "Any", ""}.intersection(names):
        del node["type"]
    else:
        node["type"] = names[0] if len(names) == 1 else names


def _upgrade(node: Schema) -> None:
    node.pop("$schema", None)
    # `required` already says this, and providers refuse keywords that they do not know.
    node.pop("optional", None)
    # Pydantic writes a default of `math.inf`, which JSON cannot.
    if isinstance(node.get("default"), float) and not math.isfinite(node["default"]):
        del node["default"]
    if isinstance(node.get("items"), list):
        node["prefixItems"] = node.pop("items")
        if "additionalItems" in node:
            node["items"] = node.pop("additionalItems")
    for flag, bound in ("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum"):
        if isinstance(node.get(flag), bool) and node.pop(flag) and bound in node:
            node[flag] = node.pop(bound)
    if isinstance(node.get("dependencies"), dict):
        for name, needs in node.pop("dependencies").items():
            keyword = "dependentRequired" if isinstance(needs, list) else "dependentSchemas"
            node.setdefault(keyword, {})[name] = needs


def _is_costly(document: Document) -> bool:
    """Whether validation may take more than linear time."""
    nodes = dict(subschemas(document.schema))
    if document.backtracks or any(map(_is_costly_alone, nodes.values())):
        return True
    references = [node["$ref"] for node in nodes.values() if "$ref" in node]
    if not references or not any(map(_revisits, nodes.values())):
        return False
    # Under recursion, a value that is checked twice doubles the work at every level.
    graph = {
        at: [at + steps for steps, _ in children(node)] + document.below(at, "$ref")
        for at, node in nodes.items()
    }
    try:
        TopologicalSorter(graph).prepare()
    except CycleError:
        return True
    return not all(reference.startswith("#") for reference in references)


def _is_costly_alone(node: Schema) -> bool:
    # Strings hash well. Other items can be made to collide, and are then compared in pairs.
    items = node.get("items")
    of_strings = isinstance(items, dict) and items.get("type") == "string"
    return bool(_ALWAYS_COSTLY & node.keys() or (node.get("uniqueItems") and not of_strings))


def _revisits(node: Schema) -> bool:
    branches = [*node.get("anyOf", ()), *node.get("oneOf", ())]
    deep = [b for b in branches if isinstance(b, dict) and ("$ref" in b or any(children(b)))]
    beside = any(key in node for key in ("properties", "items", "additionalProperties"))
    return bool(_REVISITING & node.keys()) or len(deep) + ("$ref" in node) + beside > 1
