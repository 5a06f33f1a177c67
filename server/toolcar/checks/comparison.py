"""Compares two versions of a schema.

New input must take all that the old took, and new output must give only what the old could.
Either way a `sent` schema has to fit a `taken` one, so one walk serves both.
"""

from collections.abc import Iterator
from functools import reduce
from typing import Any, NamedTuple

import msgspec

from toolcar.checks.finding import Severity
from toolcar.checks.forms import MAX_DEPTH, Forms, Path
from toolcar.checks.rules import as_json, exclusive_pairs, refused, tighter_rules
from toolcar.checks.wire import enum_changes, field_changes
from toolcar.core.schema import WORDED_RULES, Schema
from toolcar.providers.schemas.walk import as_object, fits_type, values_of

# A change in a much-used message is reported at each use, but not without end.
_MAX_CHANGES = 200


class Change(NamedTuple):
    path: Path
    severity: Severity
    message: str


class Comparison:
    def __init__(self, old: Schema, new: Schema, *, is_input: bool) -> None:
        self._is_input = is_input
        self._old, self._new = Forms(old), Forms(new)
        self._known: dict[bytes, list[Change]] = {}
        self._depth = 0

    def changes(self) -> list[Change]:
        return self._compare(self._old.root, self._new.root)

    def _compare(self, old: Schema, new: Schema) -> list[Change]:
        key = msgspec.json.encode((old, new))
        if key not in self._known and self._depth < MAX_DEPTH:
            self._known[key] = []  # Recursion brings nothing new.
            self._depth += 1
            self._known[key] = list(dict.fromkeys(self._of_value(old, new)))[:_MAX_CHANGES]
            self._depth -= 1
        return self._known.get(key, [])

    def _turned(self, first: Any, second: Any) -> tuple[Any, Any]:
        """From (old, new) to (sent, taken), and back."""
        return (first, second) if self._is_input else (second, first)

    def _of_value(self, old: Schema, new: Schema) -> Iterator[Change]:
        yield from map(_error, field_changes(old, new))
        if self._is_input and "default" in old and old["default"] != new.get("default"):
            yield Change((), "warning", f"Its default {_went('default', old, new)}.")

        olds, news = self._old.alternatives(old), self._new.alternatives(new)
        yield from map(_error, enum_changes(olds, news))
        sent, taken = self._turned(olds, news)
        for form in sent:
            candidates = [other for other in taken if _has_room(other, form)]
            if not candidates:
                yield _error(f"Its type went from {_kinds(olds)} to {_kinds(news)}.")
            elif (values := values_of(form)) is not None:
                yield from self._of_values([v for v in values if fits_type(v, form)], candidates)
            else:
                outcomes = (list(self._of_form(*self._turned(form, c))) for c in candidates)
                yield from min(outcomes, key=_weight)

    def _of_values(self, values: list[Any], takers: list[Schema]) -> Iterator[Change]:
        if lost := reduce(refused, takers, values):
            verb = "no longer takes" if self._is_input else "may now be"
            yield _error(f"It {verb} {', '.join(map(as_json, lost))}.")

    def _of_form(self, old: Schema, new: Schema) -> Iterator[Change]:
        sent, taken = self._turned(old, new)
        for keyword, certain in tighter_rules(sent, taken):
            # Few readers depend on a result's bounds, but many on its set of values.
            breaks = certain and (self._is_input or keyword in ("enum", "const"))
            message = f"Its rule `{keyword}` {_went(keyword, old, new)}."
            yield Change((), "error" if breaks else "warning", message)
        if self._is_input:
            yield from _of_worded_rules(old.get(WORDED_RULES, []), new.get(WORDED_RULES, []))
        if sent.get("type") == "object":
            yield from self._of_object(old, new)
        if sent.get("type") == "array":
            positions = max(len(node.get("prefixItems", ())) for node in (old, new))
            for position in range(min(positions + 1, sent.get("maxItems", positions + 1))):
                yield from self._below(None, _item(old, position), _item(new, position))

    def _of_object(self, old: Schema, new: Schema) -> Iterator[Change]:
        olds, news = old.get("properties", {}), new.get("properties", {})
        sent, taken = self._turned(old, new)
        for name in olds:
            if name in news:
                yield from self._below(name, olds[name], news[name])
            else:
                yield _error("The field was removed.", name)
        for name in taken.get("required", ()):
            if name not in sent.get("required", ()) and (self._is_input or name in news):
                yield _error(
                    "It is now required." if self._is_input else "It may now be absent.", name
                )
        if self._is_input:
            for first, second in sorted(exclusive_pairs(new) - exclusive_pairs(old)):
                if first in olds and second in olds:
                    yield _error(f"It can no longer be set together with `{second}`.", first)
        was, now = (node.get("additionalProperties", True) for node in (old, new))
        if was is not False and now is False and (self._is_input or isinstance(was, dict)):
            yield _error("It no longer has room for other keys.")
        elif was is not False and now is not False:
            yield from self._below(None, as_object(was), as_object(now))

    def _below(self, step: str | None, old: Schema, new: Schema) -> Iterator[Change]:
        return (c._replace(path=(step, *c.path)) for c in self._compare(old, new))


def _error(message: str, *path: str) -> Change:
    return Change(path, "error", message)


def _of_worded_rules(olds: list[str], news: list[str]) -> Iterator[Change]:
    # A rule that takes the place of another may be the looser of the two.
    severity: Severity = "warning" if set(olds) - set(news) else "error"
    return (Change((), severity, f"It has a new rule: {rule}") for rule in news if rule not in olds)


def _went(keyword: str, old: Schema, new: Schema) -> str:
    was, now = (as_json(node[keyword]) if keyword in node else "none" for node in (old, new))
    return f"went from {was} to {now}"


def _has_room(taken: Schema, sent: Schema) -> bool:
    ours, theirs = taken.get("type"), sent.get("type")
    return ours in (None, theirs) or (ours, theirs) == ("number", "integer")


def _kinds(forms: list[Schema]) -> str:
    return " or ".join(dict.fromkeys(form.get("type", "any") for form in forms)) or "nothing"


def _item(form: Schema, position: int) -> Schema:
    leading = form.get("prefixItems", [])
    return as_object(leading[position] if position < len(leading) else form.get("items", True))


def _weight(changes: list[Change]) -> tuple[int, int]:
    return sum(change.severity == "error" for change in changes), len(changes)
