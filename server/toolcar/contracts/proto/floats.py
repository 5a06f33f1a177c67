"""Lets a 32-bit float meet its rule as the author wrote it.

The rule `gte: 0.1` is stored as 0.10000000149, but protobuf-py keeps a value's 64 bits. So 0.1
would break that rule, and keep `lt: 0.1`.
"""

from collections.abc import Callable, Iterator
from typing import Any

from toolcar.contracts.proto.json_forms import shortest_float
from toolcar.contracts.proto.search import Search
from toolcar.core.schema import PROTO_TYPE, Schema


class RoundedFloats:
    """The numbers in some rules that 32 bits cannot hold."""

    def __init__(self, rules: list[dict[str, Any]], structure: Callable[[], Schema]) -> None:
        numbers = (number for each in rules for number in _floats_in(each))
        self._stored = {written: n for n in numbers if (written := shortest_float(n)) != n}
        self._floats = Search(
            structure() if self._stored else {}, lambda node: node.get(PROTO_TYPE) == "float"
        )

    def as_stored(self, value: Any) -> Any:
        """The JSON of a message, with these numbers as the rules have them."""
        return self._floats.replace(
            value, lambda n: self._stored.get(n, n) if type(n) in (int, float) else n
        )

    def as_written(self, text: str) -> str:
        for written, stored in self._stored.items():
            text = text.replace(str(stored), str(written))
        return text


def _floats_in(rules: dict[str, Any]) -> Iterator[float]:
    for setting in rules.get("float", {}).values():
        listed = setting if isinstance(setting, list) else [setting]
        yield from (number for number in listed if isinstance(number, float))
    for group in rules.values():
        if isinstance(group, dict):
            yield from _floats_in(group)
