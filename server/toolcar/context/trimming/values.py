"""Finds the values in a text that a later call may need: identifiers, codes, dates and names."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import jiter

from toolcar.context.trimming import outcomes, shapes

# A value's merit, its estimated tokens, its text, and the key that it stood under, if any.
# A plain tuple, since a long history has tens of thousands.
Value = tuple[float, int, str, str]

# So much of one text is looked at. The rest is a search away.
_MOST_LEAVES = 1500
_MOST_VALUES = 200
_HEAD, _TAIL = 6000, 2000
_LONGEST = 80
# The value at this position in one field is worth half as much as the first.
_HALF_RANK = 32
# In prose, only what is worth more than a name stands out from the words around it.
_NOTABLE = 2.0

_LETTER = "0-9A-Za-z_\u00c0-\u024f\u0400-\u04ff"
WORD = re.compile(rf"[{_LETTER}/~#](?:[{_LETTER}./@:+~-]*[{_LETTER}])?")
_NOT_IN_A_WORD = bytes(range(32)) + rb"""!"$%&'()*,;<=>?[\]^`{|}"""
_SEPARATORS = bytes.maketrans(_NOT_IN_A_WORD, b" " * len(_NOT_IN_A_WORD))
_NAME = re.compile(r"(?<=[\w,:] )(?:[A-Z][a-zà-ÿ]{2,30}|\d{3,4}[\dA-Z]?)\b")
_KEY_OF_AN_ID = re.compile(
    r"(?:^|[_-])(?i:ids?|key|number|code)$|[a-z](?:Ids?|ID|Key|Number|Code)$"
)


def find(text: str, *, names: bool = False) -> tuple[list[Value], bool, str]:
    """The values in the order of their first mention, whether the text is JSON, and its outcome.

    With `names`, a capitalised word or a short number within a sentence is a value too.
    """
    labels: dict[str, str] = {}
    try:
        parsed = jiter.from_json(text.encode()) if text.lstrip()[:1] in ("{", "[") else None
    except ValueError:
        parsed = None
    if parsed is None:
        _scan(text, labels)
        labels |= dict.fromkeys(_NAME.findall(text, 0, _HEAD * names), "")
    else:
        _walk(outcomes.without_fallback(parsed), labels)
    ranks = dict.fromkeys(labels.values(), _HALF_RANK)
    found = []
    for value, label in labels.items():
        _, tokens, merit = shapes.of(value)
        found.append((merit * _HALF_RANK / ranks[label], tokens, value, label))
        ranks[label] += 1
    return found, parsed is not None, outcomes.describe(parsed)


def choose(found: list[Value], room: int, *, labelled: bool) -> list[Value]:
    """The best values that fit in about `room` tokens, in their own order."""
    chosen, labels = set(), {""}
    for _, cost, value, label in sorted(found, reverse=True):
        if labelled and label not in labels:
            cost += 2 + len(label) // 6
        if cost <= room:
            room -= cost
            chosen.add(value)
            labels.add(label)
    return [each for each in found if each[2] in chosen]


def write(chosen: Iterable[Value], *, labelled: bool) -> str:
    groups: dict[str, list[str]] = {"": []}
    for _, _, value, label in chosen:
        groups.setdefault(label if labelled else "", []).append(
            f"'{value}'" if " " in value else value
        )
    return "; ".join(
        f"{label}: " * bool(label) + " ".join(group) for label, group in groups.items() if group
    )


def _walk(root: Any, labels: dict[str, str]) -> None:
    # Breadth first: what a result is about stands near its top.
    queue: list[tuple[str, Any]] = [("", root)]
    for label, value in queue:
        kind = type(value)
        if kind is str:
            if value in labels:
                continue
            if len(value) > _LONGEST or value.count(" ") > 3 or not value.isprintable():
                _scan(value, labels)
            elif len(value) > 1:
                labels[value] = label
            if len(labels) > _MOST_VALUES:
                return
        elif kind is int:
            if _names_an_id(label) and len(labels) <= _MOST_VALUES:
                labels.setdefault(str(value), label)
        elif kind is list and len(queue) < _MOST_LEAVES:
            queue += [(label, item) for item in value[:_MOST_LEAVES]]
        elif kind is dict and len(queue) < _MOST_LEAVES:
            if any(map(_is_data, value)):
                queue += [(label, key) for key in value if _is_data(key)][:_MOST_LEAVES]
                queue += [(label, item) for item in value.values()][:_MOST_LEAVES]
            else:
                queue += value.items()


def _scan(text: str, labels: dict[str, str]) -> None:
    if len(text) > _HEAD + _TAIL:
        text = f"{text[:_HEAD].rpartition(' ')[0]} {text[-_TAIL:].partition(' ')[2]}"
    for word in dict.fromkeys(text.encode().translate(_SEPARATORS).decode().split()):
        # Most of a text is plain words and line numbers, which are quick to rule out.
        if word[1:].islower() if word.isalpha() else len(word) < 6 and word[:-1].isdigit():
            continue
        for value in [word.strip(".:-+@")] if word.isascii() else WORD.findall(word):
            is_notable = 2 < len(value) <= _LONGEST and shapes.of(value).worth >= _NOTABLE
            if is_notable or ("://" in value and len(value) <= _LONGEST):
                labels.setdefault(value, "")
        if len(labels) > _MOST_VALUES:
            return


@lru_cache(maxsize=4096)
def _names_an_id(key: str) -> bool:
    return _KEY_OF_AN_ID.search(key) is not None


@lru_cache(maxsize=4096)
def _is_data(key: str) -> bool:
    """A map's keys are values too."""
    return len(key) > 40 or not key.isprintable() or sum(map(str.isdigit, key)) > 2
