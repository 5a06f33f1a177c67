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


class Node:
    def __init__(self, raw: Raw) -> None:
        self.raw = raw
        self.size = len(raw)
        first = bytes(memoryview(raw)[:1])
        self.is_object, self.is_array, self.is_text = first == b"{", first == b"[", first == b'"'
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

    def has(self, step: Step) -> bool:
        return step in (self._raws if self.is_object else self.steps)

    def label(self, key: str) -> str:
        """How a key is shown. `key_of` leads back to it."""
        if len(key) <= LONGEST_KEY:
            return key
        return f"{key[:LONGEST_KEY]}…[long key {self.steps.index(key)}]"

    def key_of(self, label: str) -> Step:
        found = None if self.has(label) else _LABEL.search(label)
        return self.steps[int(found[1])] if found and int(found[1]) < len(self.steps) else label

    def child(self, step: Step) -> "Node":
        if step not in self._opened:
            self._opened[step] = Node(self._raws[step])
        return self._opened[step]

    def raw_child(self, step: Step) -> Raw:
        raw: Raw = self._raws[step]
        return raw

    @cached_property
    def _raws(self) -> Any:
        if self.is_object:
            return _OBJECT.decode(self.raw)
        return _ARRAY.decode(self.raw) if self.is_array else []


def compact(value: Any) -> str:
    return msgspec.json.encode(value).decode()
