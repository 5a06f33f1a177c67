"""Finds the rules that were tightened between two replays, and that stand-ins cannot judge."""

import copy
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from functools import cache
from graphlib import CycleError, TopologicalSorter
from typing import Any

import msgspec
from msgspec import Struct

from toolcar.checks.comparison import Comparison
from toolcar.core import schema
from toolcar.core.failure import field_path
from toolcar.core.references import subschemas
from toolcar.core.schema import Schema
from toolcar.recording.format import CallRecord, Header
from toolcar.recording.paths import holds_stand_in

# A stand-in keeps lengths, counts, equality and which fields are set, so a replay judges these.
_JUDGED = (
    *("minLength", "maxLength", "minItems", "maxItems", "uniqueItems"),
    *("minProperties", "maxProperties", "required", "dependentRequired", schema.ONEOFS),
)
_NO_RULES = ("default", schema.PROTO_NUMBER, schema.PROTO_TYPE, schema.MAP_KEY, schema.ENUM_NUMBERS)


class BlindSpot(Struct):
    tool: str
    # Empty for a rule on the arguments as a whole.
    field: str
    changes: list[str]
    # How many calls have a stand-in there.
    calls: int


class BlindSpots:
    def __init__(self, before: Header, after: Header) -> None:
        self._before, self._after = before, after
        self._tightened = cache(self._find_tightened)
        self._recursive = cache(lambda tool: _is_recursive(after.tools[tool].schema))
        self._calls: Counter[tuple[str, str]] = Counter()

    def add(self, old: CallRecord, new: CallRecord) -> None:
        if not (fields := self._tightened(new.tool)) or not new.arguments:
            return
        refused_before = old.violations and not old.verdict_lost
        if refused_before or any(not breach.stand_in for breach in new.violations):
            return  # The real values would make no difference.
        arguments = msgspec.json.decode(new.arguments)
        if isinstance(arguments, dict):
            arguments |= self._hidden_stand_ins(new)
        for field in fields:
            if holds_stand_in(arguments, field, new.safe) or (
                self._recursive(new.tool) and _holds_it_deeper(arguments, field, new.safe)
            ):
                self._calls[new.tool, field] += 1

    def found(self) -> list[BlindSpot]:
        return [
            BlindSpot(tool, field, self._tightened(tool)[field], calls)
            for (tool, field), calls in sorted(self._calls.items())
        ]

    def _find_tightened(self, tool: str) -> dict[str, list[str]]:
        """What changed, by field."""
        old, new = self._before.tools.get(tool), self._after.tools.get(tool)
        if not (old and new and old.schema and new.schema) or old.hash == new.hash:
            return {}
        sent, taken = _value_rules(old.schema), _value_rules(new.schema)
        for _, node in subschemas(taken):
            if node.get("additionalProperties") is False:  # An unknown key is judged as well.
                del node["additionalProperties"]
        changes = defaultdict(list)
        for change in Comparison(sent, taken, is_input=True).changes():
            changes[field_path(change.path)].append(change.message)
        return changes

    def _hidden_stand_ins(self, call: CallRecord) -> dict[str, object]:
        """By field, less those for which the replay was given a real value."""
        hidden, given = call.hidden or {}, self._after.limits.get("given", ())
        return {
            name: hidden[source]
            for name, node in self._after.tools[call.tool].schema.get("properties", {}).items()
            if isinstance(node, dict)
            and (source := node.get(schema.FROM_CONTEXT, "")) in hidden
            and source not in given
        }


def _is_recursive(whole: Schema) -> bool:
    named = {"#": whole} | {f"#/$defs/{name}": d for name, d in whole.get("$defs", {}).items()}
    uses = {at: [n["$ref"] for _, n in subschemas(d) if "$ref" in n] for at, d in named.items()}
    try:
        TopologicalSorter(uses).prepare()
    except CycleError:
        return True
    return False


def _holds_it_deeper(arguments: Any, field: str, safe: Collection[str]) -> bool:
    """A change to a type that holds itself is named only where that type first appears."""
    if any(field == at or field.startswith((f"{at}.", f"{at}[")) for at in safe):
        return False
    name = field.rpartition(".")[2]
    return bool(name) and any(holds_stand_in(each, name, ()) for each in _objects(arguments))


def _objects(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    for member in value if isinstance(value, list) else ():
        yield from _objects(member)


def _value_rules(whole: Schema) -> Schema:
    whole = copy.deepcopy(whole)
    for _, node in subschemas(whole):
        for keyword in (*_JUDGED, *_NO_RULES):
            node.pop(keyword, None)
    return whole
