"""Paths into a result, such as `items[2].sku`, `items[*].sku` and `labels["a.b"]`."""

import json
import re
from collections.abc import Sequence

from msgspec import Raw

from toolcar.context.nodes import Node, Step, member, members
from toolcar.core.codes import ErrorCode
from toolcar.core.failure import Failure, Violation

_STEP = re.compile(
    r"""\.?(?:\[(?:(?P<index>-?[0-9]{1,18})|(?P<quoted>"(?:[^"\\]|\\.)*")|'(?P<plain>[^']*)'|\*?)\]"""
    r"|(?P<name>[^.\[\]]+))"
)
_ROOT = re.compile(r"\$(?=[.\[]|$)|\.$")
_NAME = re.compile(r"[^\W\d][\w-]*")
_MOST_STEPS = 200
_EMPTY = Raw(b"[]"), Raw(b"{}")


def write(steps: Sequence[Step]) -> str:
    return "".join(
        f".{step}"
        if isinstance(step, str) and _NAME.fullmatch(step)
        else f"[{json.dumps(step, ensure_ascii=False)}]"
        for step in steps
    ).removeprefix(".")


def parse(path: str) -> list[Step | None]:
    """None stands for every child."""
    steps: list[Step | None] = []
    position = root.end() if (root := _ROOT.match(path)) else 0
    while position < len(path):
        found = _STEP.match(path, position)
        if not found or len(steps) == _MOST_STEPS:
            raise _malformed()
        position = found.end()
        if literal := found["index"] or found["quoted"]:
            try:
                steps.append(json.loads(literal))
            except ValueError:
                raise _malformed() from None
        else:
            steps.append(None if found["name"] == "*" else found["name"] or found["plain"])
    return steps


def select(node: Node, steps: Sequence[Step | None]) -> Node:
    """After `[*]`, a child that lacks the rest of the path gives null, so that indexes hold."""
    found = _follow(node.raw, steps)
    if found is None:
        raise refusal("path", "Nothing is at this path. Leave it out to see the fields.")
    return Node(found)


def refusal(field: str, message: str) -> Failure:
    return Failure(ErrorCode.INVALID_ARGUMENTS, violations=[Violation(field, field, message)])


def _follow(raw: Raw, steps: Sequence[Step | None]) -> Raw | None:
    for done, step in enumerate(steps, 1):
        if step is None:
            held, rest = members(raw), steps[done:]
            children = held.values() if isinstance(held, dict) else held
            found = [_follow(child, rest) for child in children]
            return Node.of(found).raw if any(found) or raw in _EMPTY else None
        if (child := member(raw, step)) is None:
            return None
        raw = child
    return raw


def _malformed() -> Failure:
    return refusal("path", 'Write a path such as items[2].name, items[*].id or labels["a.b"].')
