"""Paths into a result, such as `items[2].sku`, `items[*].sku` and `labels["a.b"]`."""

import json
import re
from collections.abc import Sequence

from toolcar.context.nodes import Node, Step
from toolcar.core.codes import ErrorCode
from toolcar.core.failure import Failure, Violation

_STEP = re.compile(
    r"""\.?(?:\[(?:(?P<index>-?[0-9]{1,18})|(?P<quoted>"(?:[^"\\]|\\.)*")|'(?P<plain>[^']*)'|\*?)\]"""
    r"|(?P<name>[^.\[\]]+))"
)
_ROOT = re.compile(r"\$(?=[.\[]|$)|\.$")
_NAME = re.compile(r"[^\W\d][\w-]*")
_MOST_STEPS = 200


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
    found = _follow(node, steps)
    if found is None:
        raise refusal("path", "Nothing is at this path. Leave it out to see the fields.")
    return found


def refusal(field: str, message: str) -> Failure:
    return Failure(ErrorCode.INVALID_ARGUMENTS, violations=[Violation(field, field, message)])


def _follow(node: Node, steps: Sequence[Step | None]) -> Node | None:
    for done, step in enumerate(steps, 1):
        if step is None:
            found = [_follow(Node(node.raw_child(each)), steps[done:]) for each in node.steps]
            is_empty = not found and (node.is_array or node.is_object)
            return Node.of([n and n.raw for n in found]) if any(found) or is_empty else None
        if node.is_object:
            step = node.key_of(str(step))
        elif re.fullmatch(r"-?[0-9]{1,18}", str(step)):
            step = int(step) + (len(node.steps) if int(step) < 0 else 0)
        else:
            return None
        if not node.has(step):
            return None
        node = node.child(step)
    return node


def _malformed() -> Failure:
    return refusal("path", 'Write a path such as items[2].name, items[*].id or labels["a.b"].')
