"""Shapes a result by a JSON Schema, or by a list of field paths."""

from collections.abc import Iterable, Sequence
from typing import Any

import jsonschema_rs
from jiter import LosslessFloat

from toolcar.core.failure import SetupError
from toolcar.core.references import BRANCHES, References
from toolcar.core.schema import Schema
from toolcar.shaping.json_text import BadResult, Shaper, plain

_CONTENTS = ("properties", "additionalProperties", "patternProperties", "items", "prefixItems")
_KINDS = {"object": dict, "array": list}
_BOTH = frozenset(_KINDS.values())
_AS_THEY_ARE = frozenset({str, int, bool, type(None), LosslessFloat})

# A field's name, a position in a list, or for any other key the patterns that it matches.
_Step = str | int | tuple[int, ...]


def schema_shaper(schema: Schema, *, fallback: bool = False) -> Shaper:
    """Compile a shaper. A `fallback` may leave top-level fields out, but may not add any."""
    if fallback:
        schema = {keyword: rule for keyword, rule in schema.items() if keyword != "required"}
    allowlist = Allowlist(schema)
    validator = jsonschema_rs.validator_for(schema, offline=True, validate_formats=False)

    def shape(result: Any) -> Any:
        value = allowlist.keep(result)
        if not validator.is_valid(value):
            error = next(validator.iter_errors(value))
            rule = f"`{error.schema_path[-1]}`" if error.schema_path else "its schema"
            if isinstance(error.kind, jsonschema_rs.ValidationErrorKind.Required):
                rule += f": {error.kind.property} is missing"
            raise BadResult(f"breaks {rule}", *allowlist.declared(error.instance_path))
        if fallback and value != result:
            raise BadResult("has a field that the output does not declare")
        return value

    return shape


def narrowed_shaper(
    shape: Shaper, schema: Schema, paths: Sequence[str] | None
) -> tuple[Shaper, Schema]:
    """A shaper and its schema, cut down further to `output_fields` if there are any."""
    if paths is None:
        return shape, schema
    narrowed, allowlist = fields_schema(paths), Allowlist(schema)
    for path in paths:
        names = [step for step in _steps(path) if step != "[]"]
        if not allowlist.admits(names):
            raise SetupError(f'"{path}" in output_fields is not in the result\'s type. Correct it.')
    narrow = schema_shaper(narrowed)
    return lambda result: narrow(shape(result)), narrowed


def fields_schema(paths: Iterable[str]) -> Schema:
    """The schema that lets exactly these through: `id`, `owner.login`, `items[].sku`."""
    root: Schema = {}
    for path in paths:
        node = root
        for step in _steps(path):
            if not step:
                raise SetupError(f'"{path}" in output_fields is not a path such as "items[].sku"')
            if step == "[]":
                node = node.setdefault("items", {})
            else:
                node = node.setdefault("properties", {}).setdefault(step, {})
    return root or {"properties": {}}  # An empty schema would let everything through.


def _steps(path: str) -> list[str]:
    return [step.strip() for step in path.replace("[]", ".[]").removeprefix(".").split(".")]


class Allowlist:
    """What may pass at one place in a result: all that any of the schemas there declares.

    A schema that says nothing of its contents, such as that of `dict` or `Any`, passes them all.
    """

    def __init__(self, root: Schema | References, nodes: Sequence[Any] | None = None) -> None:
        self._references = root if isinstance(root, References) else References(root)
        self._nodes: list[Schema] = []
        # Kept apart, so that "a record, or any list" does not let all of a record through.
        self._open = {kind for node in nodes or [root] for kind in self._collect(node)}
        self._all_open = self._open == _BOTH
        self.fields = {name: None for node in self._nodes for name in node.get("properties", ())}
        self._patterns = [
            (jsonschema_rs.validator_for({"pattern": pattern}).is_valid, rest)
            for node in self._nodes
            for pattern, rest in node.get("patternProperties", {}).items()
        ]
        # Beside declared fields, `true` only tolerates others: it does not declare them.
        silent: tuple[Any, ...] = (False, True, {}) if self.fields or self._patterns else (False,)
        others = (node.get("additionalProperties", False) for node in self._nodes)
        self._others = [rest for rest in others if rest not in silent]
        self._below: dict[_Step, Allowlist] = {}

    def keep(self, value: Any) -> Any:
        """Return plain JSON values that hold only what is declared."""
        if type(value) in _AS_THEY_ARE:
            return value
        if self._open and (self._all_open or type(value) in self._open):
            return plain(value)
        if type(value) is list:
            positions = max(len(node.get("prefixItems", ())) for node in self._nodes or [{}])
            return [self._at(min(n, positions)).keep(item) for n, item in enumerate(value)]
        if type(value) is dict:
            kept = {name: self._at(name).keep(value[name]) for name in self.fields if name in value}
            if self._others or self._patterns:
                for key, item in value.items():
                    if key not in kept and ((matched := self._matched(key)) or self._others):
                        kept[key] = self._at(matched).keep(item)
            return kept
        value = plain(value)
        return self.keep(value) if type(value) in (dict, list) else value

    def declared(self, path: Iterable[str | int]) -> list[str | int | None]:
        """The path, without the keys that are data or Pydantic's names for a union's branches."""
        steps: list[str | int | None] = []
        place = self
        for step in path:
            if (isinstance(step, int) and not place._others) or step in place.fields:
                steps.append(step)
                place = place._at(step)
            elif place._others or place._patterns or place._open:
                steps.append(None)
                place = place._at(place._matched(step))
        return steps

    def admits(self, names: Sequence[str]) -> bool:
        """Whether anything can pass under these nested names, with any lists between them."""
        if not names or self._open or self._others or self._patterns:
            return True
        if names[0] in self.fields:
            return self._at(names[0]).admits(names[1:])
        # Lists of lists are not looked into, as they may nest without end.
        items = self._at(0)
        if any("items" in node or "prefixItems" in node for node in items._nodes):
            return True
        return items._nodes != self._nodes and items.admits(names)

    def _matched(self, key: Any) -> tuple[int, ...]:
        return tuple(n for n, (matches, _) in enumerate(self._patterns) if matches(str(key)))

    def _at(self, step: _Step) -> "Allowlist":
        if step not in self._below:
            self._below[step] = Allowlist(self._references, self._schemas_at(step) or [False])
        return self._below[step]

    def _schemas_at(self, step: _Step) -> list[Any]:
        if isinstance(step, tuple):
            return [self._patterns[n][1] for n in step] or self._others
        if isinstance(step, str):
            return [n["properties"][step] for n in self._nodes if step in n.get("properties", ())]
        items = [
            schema
            for node in self._nodes
            for schema in node.get("prefixItems", [])[step : step + 1] or [node.get("items")]
            if schema is not None
        ]
        # A list where a record is declared: its items are held to the record's fields.
        return items or self._nodes

    def _collect(self, node: Any) -> frozenset[type]:
        """Gather a schema with its branches. Return the containers that it lets through whole."""
        if not isinstance(node, dict):
            return _BOTH if node is True else frozenset()
        if any(node is seen for seen in self._nodes):
            return frozenset()
        self._nodes.append(node)
        verdicts = [_left_open(node)]
        if "$ref" in node:
            if (target := self._references.target(node)) is None:
                raise SetupError(
                    f"An output's $ref to `{node['$ref']}` cannot be followed. Write #/$defs/NAME."
                )
            verdicts.append(self._collect(self._references[target]))
        for keyword in BRANCHES:
            if branches := [self._collect(branch) for branch in node.get(keyword, ())]:
                verdicts += branches if keyword == "allOf" else [frozenset().union(*branches)]
        return _BOTH.intersection(*verdicts)


def _left_open(node: Schema) -> frozenset[type]:
    """The containers that a schema admits without saying what they hold."""
    kinds = frozenset(kind for name, kind in _KINDS.items() if name in node.get("type", name))
    if "const" in node or "enum" in node:
        kinds &= set(map(type, node.get("enum", [node.get("const")])))
    said = [keyword for keyword in _CONTENTS if keyword in node]
    if said == ["additionalProperties"] and node["additionalProperties"] in (True, {}):
        return kinds & {dict}
    return frozenset() if said else kinds
