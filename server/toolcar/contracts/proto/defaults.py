"""Fills in the `default_json` of the fields that a request leaves out, at every depth."""

import copy
from typing import Any

from toolcar.contracts.proto.search import Search
from toolcar.core.schema import Schema


class Defaults:
    def __init__(self, structure: Schema) -> None:
        self._messages = Search(
            structure,
            lambda node: any("default" in field for field in node.get("properties", {}).values()),
        )

    def fill(self, request: dict[str, Any]) -> bool:
        """Return whether any was needed. The request need not be valid."""
        filled = False
        for message, _, values in self._messages.find(request):
            for name, field in message["properties"].items():
                if "default" in field:
                    filled |= _fill(values, name, field["default"])
        return filled


def _fill(messages: list[Any], name: str, default: Any) -> bool:
    filled, nested = False, isinstance(default, dict | list)
    for message in messages:
        if type(message) is dict and name not in message:
            message[name] = copy.deepcopy(default) if nested else default
            filled = True
    return filled
