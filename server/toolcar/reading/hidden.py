"""Fields that the application fills, and that the model neither sees nor may send."""

import re
from collections.abc import Mapping
from typing import Any

import jiter

from toolcar.core.codes import ErrorCode
from toolcar.core.failure import Failure, SetupError
from toolcar.core.references import subschemas
from toolcar.core.schema import ALSO_NAMED, FROM_CONTEXT, HIDDEN, Schema
from toolcar.core.tool import ReadOptions
from toolcar.reading.document import Document
from toolcar.reading.reader import Reader

_SOURCE = re.compile(r"(?:context|claims)\.\S+")


class HiddenValues:
    """Checks the values of a contract's hidden fields."""

    def __init__(self, schema: Schema, sources: Mapping[str, str]) -> None:
        self._sources = sources
        self._reader = Reader(schema) if sources else None

    def read(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Give each value its field's type. `values` is keyed by field, and None is absent."""
        if self._reader is None:
            return {}
        given = {name: values[name] for name in self._sources if values.get(name) is not None}
        try:
            reading = self._reader.read(jiter.to_json(given).decode(), ReadOptions())
        except (Failure, ValueError, TypeError, RecursionError):
            faults = [f"{self._sources[name]} may not be plain JSON" for name in given]
        else:
            if not reading.problems:
                return dict(reading.value)
            names = dict.fromkeys(str(problem.path[0]) for problem in reading.problems)
            faults = [
                f"{self._sources[name]} is {'not valid' if name in given else 'absent'}"
                for name in names
            ]
        message = f"The application must supply a value: {'; '.join(faults)}."
        raise Failure(ErrorCode.MISSING_CONTEXT, message)


def split_hidden(schema: Schema) -> tuple[Schema, dict[str, str], HiddenValues]:
    """The schema that the model sees, each hidden field's source, and their checker."""
    sources = _sources(schema)
    if not sources:
        return schema, sources, HiddenValues({}, sources)
    Document(schema)  # Refuses an invalid schema, which could not be taken apart.

    def select(*, hidden: bool) -> Schema:
        properties = schema["properties"].items()
        return {
            "properties": {name: s for name, s in properties if (name in sources) == hidden},
            "required": [n for n in schema.get("required", ()) if (n in sources) == hidden],
        }

    public = schema | select(hidden=False)
    if not public["required"]:
        del public["required"]
    if schema.get("additionalProperties") is not False or "patternProperties" in schema:
        others = (schema["properties"][name].get(ALSO_NAMED, ()) for name in sources)
        public[HIDDEN] = [*sources, *(name for names in others for name in names)]
    definitions = {key: schema[key] for key in ("$defs", "definitions") if key in schema}
    return public, sources, HiddenValues(definitions | select(hidden=True), sources)


def _sources(schema: Schema) -> dict[str, str]:
    sources = {}
    for pointer, subschema in subschemas(schema):
        if FROM_CONTEXT not in subschema:
            continue
        source = subschema[FROM_CONTEXT]
        if len(pointer) != 2 or pointer[0] != "properties":
            raise SetupError(
                f"from_context is set on the nested field {'/'.join(map(str, pointer))}. "
                "Move the field to the top level of the tool's arguments."
            )
        if not (isinstance(source, str) and _SOURCE.fullmatch(source)):
            raise SetupError(
                f"from_context of the field {pointer[1]} is {source!r}. "
                'Write "context.KEY" or "claims.KEY".'
            )
        sources[str(pointer[1])] = source
    return sources
