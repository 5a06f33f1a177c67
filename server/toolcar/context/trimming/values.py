"""Finds the values in a text that a later call may need: identifiers, codes, dates and names."""

import re
from collections import Counter
from functools import lru_cache
from typing import Any, NamedTuple

import jiter

from toolcar.context import handles

# So much of one text is looked at. The rest is a search away.
_MOST_LEAVES = 1500
_MOST_VALUES = 200
_HEAD, _TAIL = 6000, 2000
_LONGEST = 80

_WORD = re.compile(r"[0-9A-Za-zÀ-ɏЀ-ӿ_/~#](?:[0-9A-Za-zÀ-ɏЀ-ӿ_./@:+~-]*[0-9A-Za-zÀ-ɏЀ-ӿ_])?")
_KEY_OF_AN_ID = re.compile(
    r"(?:^|[_-])(?i:ids?|key|number|code)$|[a-z](?:Ids?|ID|Key|Number|Code)$"
)
# The first shape that fits gives a value its worth.
_SHAPES = (
    (handles.PATTERN, 100.0),
    (r".*\d\d:\d\d.*", 0.3),  # a time, which tools report and seldom take
    (r"\d+(?:st|nd|rd|th)|[\d.,]{1,3}|\d+\.\d+", 0.3),  # a quantity
    (r"\S+ .*|\w+://.*", 0.7),  # a phrase or a link
    (r"[\d./-]+", 2.5),  # a date or a long number
    (r".*\d.*", 4.0),  # an identifier
    (r"[A-Z]{3,}", 3.0),  # a code
    (r".*(?:[_./@]|[a-z][A-Z]).*", 2.0),  # a symbol, a path or an address
    (r"[^a-z].*", 1.5),  # a name
    (r".*", 1.0),
)
_SHAPE = re.compile("|".join(f"({pattern})" for pattern, _ in _SHAPES), re.DOTALL)
# In prose, only what is worth more than a name stands out from the words around it.
_NOTABLE = 2.0


class Value(NamedTuple):
    # The key that it stood under, if any.
    label: str
    worth: float


def find(text: str) -> tuple[dict[str, Value], bool]:
    """The values in the order of their first mention, and whether the text is JSON."""
    found: dict[str, str] = {}
    try:
        parsed = jiter.from_json(text.encode()) if text.lstrip()[:1] in ("{", "[") else None
    except ValueError:
        parsed = None
    if parsed is None:
        _scan(text, found)
    else:
        _walk(parsed, found)
    # The tenth value of one field says less than the first of another.
    seen: Counter[str] = Counter()
    values = {}
    for value, label in found.items():
        rank = seen[label] = seen.get(label, 0) + 1
        values[value] = Value(label, _worth(value) / (1 + rank / 16))
    return values, parsed is not None


def words(text: str) -> list[str]:
    return _WORD.findall(text)


def write(chosen: dict[str, Value], *, labelled: bool) -> str:
    groups: dict[str, list[str]] = {}
    for value, (label, _) in chosen.items():
        groups.setdefault(label if labelled else "", []).append(
            f"'{value}'" if " " in value else value
        )
    return "; ".join(
        f"{label}: " * bool(label) + " ".join(group) for label, group in groups.items()
    )


def _walk(root: Any, found: dict[str, str]) -> None:
    # Breadth first: what a result is about stands near its top.
    queue: list[tuple[str, Any]] = [("", root)]
    for label, value in queue:
        kind = type(value)
        if kind is str:
            if len(value) > _LONGEST or value.count(" ") > 3 or not value.isprintable():
                _scan(value, found)
            elif len(value) > 1 and value not in found:
                found[value] = label
            if len(found) > _MOST_VALUES:
                return
        elif kind is int:
            if _names_an_id(label):
                found.setdefault(str(value), label)
        elif kind is list and len(queue) < _MOST_LEAVES:
            queue += [(label, item) for item in value[:_MOST_LEAVES]]
        elif kind is dict and len(queue) < _MOST_LEAVES:
            if any(map(_is_data, value)):
                queue += [(label, key) for key in value if _is_data(key)][:_MOST_LEAVES]
                queue += [(label, item) for item in value.values()][:_MOST_LEAVES]
            else:
                queue += value.items()


def _scan(text: str, found: dict[str, str]) -> None:
    if len(text) > _HEAD + _TAIL:
        text = f"{text[:_HEAD].rpartition(' ')[0]} {text[-_TAIL:].partition(' ')[2]}"
    # Most of prose is plain words, which are quick to rule out.
    odd = [
        word
        for word in dict.fromkeys(text.split())
        if not (word.isascii() and word.isalpha() and word[1:].islower())
    ]
    for word in words(" ".join(odd)):
        if 2 < len(word) <= _LONGEST and len(found) <= _MOST_VALUES and _stands_out(word):
            found.setdefault(word, "")


def _stands_out(word: str) -> bool:
    return _worth(word) >= _NOTABLE or "://" in word


@lru_cache(maxsize=4096)
def _names_an_id(key: str) -> bool:
    return _KEY_OF_AN_ID.search(key) is not None


@lru_cache(maxsize=4096)
def _is_data(key: str) -> bool:
    """A map's keys are values too."""
    return len(key) > 40 or not key.isprintable() or sum(map(str.isdigit, key)) > 2


@lru_cache(maxsize=4096)
def _worth(value: str) -> float:
    shape = _SHAPE.fullmatch(value)
    assert shape and shape.lastindex
    return _SHAPES[shape.lastindex - 1][1]
