"""Lists a spec's operations, and names each as a tool."""

import re
from collections import Counter
from typing import NamedTuple

from toolcar.contracts.openapi.spec import Node, Spec, Unsupported

_METHODS = ("get", "head", "post", "put", "patch", "delete", "options")
_WORD_BREAK = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|[\W_]+")
_MAX_NAME = 100


class Operation(NamedTuple):
    name: str
    method: str
    path: str
    node: Node
    # The path's own object, whose parameters its operations share.
    item: Node

    @property
    def route(self) -> str:
        return f"{self.method} {self.path}"

    @property
    def labels(self) -> list[str]:
        """What a user may call it in a selection."""
        return [self.name, str(self.node.get("operationId") or self.name), self.route]

    @property
    def description(self) -> str:
        texts = [str(self.node.get(key) or "").strip() for key in ("summary", "description")]
        summary, details = texts
        text = details if details.startswith(summary.rstrip(".")) else "\n\n".join(texts)
        return text.strip() or self.route

    @property
    def idempotency_level(self) -> str:
        if self.method in ("GET", "HEAD"):
            return "NO_SIDE_EFFECTS"
        return "IDEMPOTENCY_UNKNOWN" if self.method in ("POST", "PATCH") else "IDEMPOTENT"


def list_operations(spec: Spec) -> tuple[list[Operation], dict[str, str]]:
    """The operations, and the reason for each path that cannot be read."""
    found, unreadable = [], {}
    for path, entry in spec.root["paths"].items():
        try:
            if not path.startswith(("/", "x-")):
                raise Unsupported("a path must start with /")
            item = spec.resolve(entry or {}) if path.startswith("/") else {}
            for method in filter(item.__contains__, _METHODS):
                node = spec.resolve(item[method])
                name = _snake_case(str(node.get("operationId") or f"{method} {path}"))
                found.append(Operation(name, method.upper(), path, node, item))
        except Unsupported as reason:
            unreadable[path] = str(reason)
    # Where two meet, neither keeps the name: a call must not reach the other by chance.
    for rename in (_by_route, _by_number):
        claims = Counter(operation.name for operation in found)
        found = [
            each._replace(name=rename(each, number)) if claims[each.name] > 1 else each
            for number, each in enumerate(found)
        ]
    return found, unreadable


def _by_route(operation: Operation, _: int) -> str:
    return _snake_case(operation.route.replace("{", "by_"))


def _by_number(operation: Operation, number: int) -> str:
    return f"{operation.name}_{number}"


def _snake_case(text: str) -> str:
    return "_".join(filter(None, _WORD_BREAK.split(text))).lower()[:_MAX_NAME] or "operation"
