"""A JSON value that is opened only as far as it is looked at, and whose numbers stay as written."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import msgspec
from msgspec import Raw

_ANY = msgspec.json.Decoder(Raw)
_ARRAY = msgspec.json.Decoder(list[Raw])
_OBJECT = msgspec.json.Decoder(dict[str, Raw])

Step = str | int

LONGEST_KEY = 200
_LABEL = re.compile(r"…\[long key ([0-9]{1,18})\]$")
_INDEX = re.compile(r"-?[0-9]{1,18}")
_BRACE, _BRACKET, _QUOTE = b'{["'


class Node:
    def __init__(self, raw: Raw) -> None:
        self.raw = raw
        self.size = len(raw)
        first = memoryview(raw)[0]
        self.is_object, self.is_array = first == _BRACE, first == _BRACKET
        self.is_text = first == _QUOTE
        self._opened: dict[Step, Node] = {}

    @classmethod
    def of(cls, value: Any) -> "Node":
        return cls(Raw(msgspec.json.encode(value)))

    @classmethod
    def parse(cls, content: bytes) -> "Node":
        """JSON without its spacing, or else the content as one string."""
        try:
            _ANY.decode(content)
            return cls(Raw(msgspec.json.format(content, indent=-1)))
        except (msgspec.DecodeError, RecursionError):
            return cls.of(content.decode())

    @cached_property
    def text(self) -> str:
        return msgspec.json.decode(self.raw, type=str)

    @cached_property
    def steps(self) -> Sequence[Step]:
        """The keys of an object, or the indexes of an array. Any other value has none."""
        return list(self._raws) if self.is_object else range(len(self._raws))

    def label(self, key: str) -> str:
        """How a key is shown. `member` leads back to it."""
        if len(key) <= LONGEST_KEY:
            return key
        return f"{key[:LONGEST_KEY]}…[long key {self.steps.index(key)}]"

    def child(self, step: Step) -> "Node":
        if step not in self._opened:
            self._opened[step] = Node(self._raws[step])
        return self._opened[step]

    def raw_child(self, step: Step) -> Raw:
        raw: Raw = self._raws[step]
        return raw

    @cached_property
    def _raws(self) -> Any:
        return members(self.raw)


def members(raw: Raw) -> dict[str, Raw] | list[Raw]:
    """Those of an object or an array. Any other value has none."""
    first = memoryview(raw)[0]
    if first == _BRACE:
        return _OBJECT.decode(raw)
    return _ARRAY.decode(raw) if first == _BRACKET else []


def member(raw: Raw, step: Step) -> Raw | None:
    """By its key or that key's label, or by its index, which may count from the end."""
    held = members(raw)
    if isinstance(held, list):
        is_index = isinstance(step, int) or _INDEX.fullmatch(step)
        return held[int(step)] if is_index and -len(held) <= int(step) < len(held) else None
    if (key := str(step)) in held:
        return held[key]
    label = _LABEL.search(key)
    return list(held.values())[int(label[1])] if label and int(label[1]) < len(held) else None


def compact(value: Any) -> str:
    return msgspec.json.encode(value).decode()
