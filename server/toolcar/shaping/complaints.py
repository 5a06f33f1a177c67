"""Notices a result whose point, such as an error, is in fields that its contract leaves out."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from toolcar.core.schema import Schema
from toolcar.shaping.json_text import BadResult, Shaper

NOTHING_DECLARED = (
    "has none of the declared fields; correct their names, return {} for nothing,"
    " or raise ToolError for an error"
)

_ERRORS = frozenset({"error", "errors", "Error", "Errors", "error_message", "errorMessage"})
_VERDICTS = frozenset({"ok", "success"})
_SIGNS = _ERRORS | _VERDICTS
# What usually stands beside an error, and is no result.
_ENVELOPE = _SIGNS | {"code", "detail", "details", "message", "reason", "status"}


def refusing_strangers(shape: Shaper, schema: Schema, *, closed: bool = False) -> Shaper:
    """Refuse a dict of which, by mistake, nothing comes out. Unless `closed`, other keys may."""
    if not (names := frozenset(schema.get("properties", ()))):
        return shape

    def checked(result: Any) -> Any:
        shaped = shape(result)
        is_stranger = type(result) is dict and result.keys().isdisjoint(names)
        if is_stranger and (closed or not shaped) and is_misplaced(result, shaped, names):
            raise BadResult(NOTHING_DECLARED)
        return shaped

    return checked


def is_misplaced(whole: Mapping[Any, Any], kept: Any, names: Collection[str]) -> bool:
    """Whether a record with none of these fields has its point elsewhere.

    It need not: many APIs leave out what is empty, and answer `{"count": 0}` for no rows.
    """
    said = {key: item for key, item in whole.items() if not is_blank(item)}
    inner = [key for item in said.values() if isinstance(item, dict) for key in item]
    lists = sum(type(item) is list for item in said.values())
    return (
        not set(map(_folded, names)).isdisjoint(map(_folded, [*said, *inner]))
        or (lists == 1 and type(kept) is dict and [] in kept.values())
        or hides_an_error(said, {})
        or not said.keys().isdisjoint(("message", "detail"))
    )


def hides_an_error(whole: dict[str, Any], kept: dict[str, Any]) -> bool:
    return any(
        whole[key] is False if key in _VERDICTS else _is_something(whole[key])
        for key in whole.keys() & _SIGNS
        if key not in kept and not _is_shown(whole[key], kept)
    )


def is_only_an_error(whole: Any, kept: Any) -> bool:
    """As `{"error": "timed out", "rows": []}` is, which would pass for "there are no rows"."""
    if type(whole) is not dict or whole.keys().isdisjoint(_SIGNS):
        return False
    if not (isinstance(kept, dict) and hides_an_error(whole, kept)):
        return False
    return all(is_blank(item) for key, item in whole.items() if key in kept or key not in _ENVELOPE)


def is_blank(value: Any) -> bool:
    """False and zero are answers, so they are not blank."""
    if isinstance(value, dict):
        return all(map(is_blank, value.values()))
    return value is None or (isinstance(value, str | list | tuple) and not value)


def _folded(key: Any) -> str:
    return re.sub("[-_ ]", "", str(key)).lower()


def _is_shown(error: Any, kept: dict[str, Any]) -> bool:
    """Under another name, as by a model's alias."""
    return isinstance(error, str) and error in kept.values()


def _is_something(error: Any) -> bool:
    """`"errors": 3` is a count, and `"error": 0.05` a margin."""
    return error is True or (
        isinstance(error, str | list | dict | Exception) and not is_blank(error)
    )
