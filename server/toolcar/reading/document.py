"""A JSON Schema as a graph of subschemas, each with a validator. No reference is ever fetched."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NoReturn
from urllib.parse import quote

import jsonschema_rs

from toolcar.core.failure import SetupError
from toolcar.core.references import Pointer, References, children
from toolcar.core.schema import Schema

# It has a path, so that a relative `$id` can be joined to it.
_BASE = "toolcar:///toolcar-schema"


def _never_fetch(uri: str) -> NoReturn:
    raise LookupError(uri)


class Document:
    def __init__(self, schema: Schema | bool) -> None:
        self.schema = schema
        self._references = References(schema)
        # Whether a pattern needs lookaround or backreferences, which the linear engine lacks.
        self.backtracks = False
        try:
            try:
                self.validator = self.compile(schema)
            except jsonschema_rs.ValidationError:
                self.backtracks = True
                self.validator = self.compile(schema)
            self._registry = jsonschema_rs.Registry(
                [(_BASE, schema)], draft=jsonschema_rs.Draft202012, retriever=_never_fetch
            )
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
        references: list[Schema] = []
        covered: set[Pointer] = set()
        for pointer in pointers:
            # Apart from the subschema that includes it, one would lose its `$dynamicRef`s.
            if pointer not in covered:
                covered.update(self.closure([pointer], "$ref", "allOf"))
                references.append({"$ref": f"{_BASE}#{_fragment(pointer)}"})
        return self.compile({"allOf": references or [True]}, self._registry)

    def __getitem__(self, pointer: Pointer) -> Schema:
        node = self._references[pointer]
        return node if isinstance(node, dict) else {} if node else {"type": []}

    def below(self, pointer: Pointer, *keywords: str) -> list[Pointer]:
        """The subschemas that one holds under these keywords; for `$ref`, its target."""
        schema = self[pointer]
        found = [
            pointer + at for at, _ in children({k: schema[k] for k in keywords if k in schema})
        ]
        if "$ref" in keywords and "$ref" in schema:
            target = self._references.target(schema)
            found += [] if target is None else [target]
        return found

    def closure(self, pointers: Iterable[Pointer], *keywords: str) -> tuple[Pointer, ...]:
        """These subschemas, and all that they lead to through these keywords."""
        found = list(dict.fromkeys(pointers))
        for pointer in found:
            found += [below for below in self.below(pointer, *keywords) if below not in found]
        return tuple(found)


def _fragment(pointer: Pointer) -> str:
    return "".join("/" + quote(str(s).replace("~", "~0").replace("/", "~1")) for s in pointer)
