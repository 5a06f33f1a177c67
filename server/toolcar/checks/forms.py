"""A schema as a reader thinks of it: fields by path, with references and unions opened."""

from collections.abc import Iterator

from toolcar.core.schema import Schema
from toolcar.providers.schemas.merge import merge
from toolcar.providers.schemas.references import gather
from toolcar.providers.schemas.walk import DEFS, types_of, without

# None stands for any item of a list, or any value of a map.
Path = tuple[str | None, ...]

# Merging can make new nodes for ever where a recursive schema extends itself.
MAX_DEPTH = 32
# Unions side by side multiply. Past this, one is left closed, and compared as a whole.
_MAX_FORMS = 32


class Forms:
    def __init__(self, schema: Schema) -> None:
        self.root, self._definitions = gather(schema)

    def alternatives(self, node: Schema, entered: frozenset[str] = frozenset()) -> list[Schema]:
        """The forms that a value may have, each one flat and of at most one type."""
        if "$ref" in node:
            if (name := node["$ref"].removeprefix(DEFS)) in entered:
                return []
            parts = self.alternatives(self._definitions[name], entered | {name})
            return self._combined(without(node, "$ref"), parts, entered)
        if node.get("allOf"):
            first, *others = node["allOf"]
            parts = self.alternatives(first, entered)
            return self._combined({**node, "allOf": others}, parts, entered)
        for key in ("anyOf", "oneOf"):
            if key in node:
                parts = [form for each in node[key] for form in self.alternatives(each, entered)]
                return self._combined(without(node, key), parts, entered)
        node = without(node, "allOf")
        kinds = types_of(node) or ["object"] * ("properties" in node)
        return [node | {"type": kind} for kind in kinds] or [node]

    def walk(self) -> Iterator[tuple[Path, list[Schema]]]:
        """Each value's path and forms. What several fields share is entered only once."""
        seen: set[int] = set()
        pending: list[tuple[Path, Schema]] = [((), self.root)]
        for path, node in pending:
            forms = self.alternatives(node)
            yield path, forms
            for step, child in (pair for form in forms for pair in _below(form)):
                if id(child) not in seen and len(path) < MAX_DEPTH:
                    seen.add(id(child))
                    pending.append(((*path, step), child))

    def _combined(self, rest: Schema, parts: list[Schema], entered: frozenset[str]) -> list[Schema]:
        owns = self.alternatives(rest, entered)
        if len(owns) > 1 and len(parts) > 1 and len(owns) * len(parts) > _MAX_FORMS:
            return [own | {"allOf": [*own.get("allOf", ()), {"anyOf": parts}]} for own in owns]
        forms = []
        for own in owns:
            for part in parts:
                kinds = {form["type"] for form in (own, part) if "type" in form}
                if len(kinds) < 2 or kinds == {"integer", "number"}:
                    kind = {"type": min(kinds)} if kinds else {}
                    forms.append(merge(own | kind, part | kind))
        return forms


def _below(form: Schema) -> Iterator[tuple[str | None, Schema]]:
    yield from form.get("properties", {}).items()
    patterns = form.get("patternProperties", {}).values()
    others = (form.get("items"), form.get("additionalProperties"))
    for child in (*form.get("prefixItems", ()), *patterns, *others):
        if isinstance(child, dict):
            yield None, child
