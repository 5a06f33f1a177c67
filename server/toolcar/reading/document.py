"""A JSON Schema as a graph of subschemas, each with a validator. No reference is ever fetched."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, NoReturn
from urllib.parse import quote, unquote

import jsonschema_rs

from toolcar.core.failure import SetupError
from toolcar.core.schema import Schema

# The keys that lead from the root to a subschema.
Pointer = tuple[str | int, ...]

_BASE = "urn:toolcar:schema"
_BY_NAME = {"properties", "patternProperties", "dependentSchemas", "$defs", "definitions"}
_DIRECT = {
    *("allOf", "anyOf", "oneOf", "not", "if", "then", "else"),
    *("items", "prefixItems", "contains", "unevaluatedItems"),
    *("additionalProperties", "propertyNames", "unevaluatedProperties"),
}


def children(schema: Schema) -> Iterator[tuple[Pointer, Any]]:
    """The subschemas directly inside one. Data, such as a default, is never taken for one."""
    for keyword, held in schema.items():
        if keyword in _BY_NAME and isinstance(held, dict):
            yield from (((keyword, name), child) for name, child in held.items())
        elif keyword in _DIRECT and isinstance(held, list):
            yield from (((keyword, index), child) for index, child in enumerate(held))
        elif keyword in _DIRECT:
            yield (keyword,), held


def subschemas(schema: Any, at: Pointer = ()) -> Iterator[tuple[Pointer, Schema]]:
    """A schema and all those inside it, parents first. The caller may edit each as it comes."""
    if isinstance(schema, dict):
        yield at, schema
        for steps, child in children(schema):
            yield from subschemas(child, at + steps)


def _never_fetch(uri: str) -> NoReturn:
    raise LookupError(uri)


class Document:
    def __init__(self, schema: Schema | bool) -> None:
        self.schema = schema
        # Whether a pattern needs lookaround or backreferences, which the linear engine lacks.
        self.backtracks = False
        try:
            try:
                self.validator = self.compile(schema)
            except jsonschema_rs.ValidationError:
                self.backtracks = True
                self.validator = self.compile(schema)
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            where = "/".join(map(str, getattr(error, "instance_path", ())))
            raise SetupError(
                f"The JSON Schema is not valid at #/{where}: {str(error).splitlines()[0]}. "
                "Correct it. A $ref is never fetched: copy its target into $defs."
            ) from None

    def compile(
        self, schema: Schema | bool, registry: jsonschema_rs.Registry | None = None
    ) -> jsonschema_rs.Validator:
        engine = jsonschema_rs.FancyRegexOptions if self.backtracks else jsonschema_rs.RegexOptions
        return jsonschema_rs.Draft202012Validator(
            schema,
            validate_formats=False,
            pattern_options=engine(),
            registry=registry,
            offline=True,
        )

    def validator_of(self, pointers: Iterable[Pointer]) -> jsonschema_rs.Validator:
        """A validator for values that must fit all of these subschemas."""
        references = [{"$ref": f"{_BASE}#{_fragment(pointer)}"} for pointer in pointers]
        return self.compile({"allOf": references or [True]}, self._registry)

    def __getitem__(self, pointer: Pointer) -> Schema:
        node: Any = self.schema
        for step in pointer:
            node = node[step]
        return node if isinstance(node, dict) else {} if node else {"type": []}

    def below(self, pointer: Pointer, *keywords: str) -> list[Pointer]:
        """The subschemas that one holds under these keywords; for `$ref`, its target."""
        schema = self[pointer]
        found = [
            pointer + at for at, _ in children({k: schema[k] for k in keywords if k in schema})
        ]
        if "$ref" in keywords and "$ref" in schema:
            found += self._target(pointer, schema["$ref"])
        return found

    def closure(self, pointers: Iterable[Pointer], *keywords: str) -> tuple[Pointer, ...]:
        """These subschemas, and all that they lead to through these keywords."""
        found = list(dict.fromkeys(pointers))
        for pointer in found:
            found += [below for below in self.below(pointer, *keywords) if below not in found]
        return tuple(found)

    def _target(self, origin: Pointer, reference: str) -> list[Pointer]:
        """Follow a pointer or an anchor. A reference by URI is left to the validator alone."""
        if not reference.startswith("#"):
            return []
        resource = self._resource(origin)
        named = self._addresses.get((resource, unquote(reference[1:])))
        return [] if named is None else [named]

    def _resource(self, pointer: Pointer) -> Pointer:
        return max((at for at in self._resources if pointer[: len(at)] == at), key=len, default=())

    @cached_property
    def _resources(self) -> list[Pointer]:
        return [at for at, schema in subschemas(self.schema) if "$id" in schema]

    @cached_property
    def _addresses(self) -> dict[tuple[Pointer, str], Pointer]:
        addresses = {}
        for at, schema in subschemas(self.schema):
            resource = self._resource(at)
            addresses[resource, unquote(_fragment(at[len(resource) :]))] = at
            if "$anchor" in schema:
                addresses[resource, schema["$anchor"]] = at
        return addresses

    @cached_property
    def _registry(self) -> jsonschema_rs.Registry:
        return jsonschema_rs.Registry(
            [(_BASE, self.schema)], draft=jsonschema_rs.Draft202012, retriever=_never_fetch
        )


def _fragment(pointer: Pointer) -> str:
    return "".join("/" + quote(str(s).replace("~", "~0").replace("/", "~1")) for s in pointer)
