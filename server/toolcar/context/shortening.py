"""Shortens JSON by its structure. Every cut leaves a mark that says where to read on."""

from collections.abc import Callable, Sequence
from typing import Any

from toolcar.context import handles
from toolcar.context.nodes import LONGEST_KEY, Node, Step, compact
from toolcar.core import tokens

# Sizes are in bytes of JSON.
_MARK = 40
_LEAST_FIELD = 80
_LEAST_ITEM = 200
# Of many large items, about this many are shown.
_SAMPLES = 16
# An object with more fields is a map, and is cut like a list.
_MOST_RECORD_FIELDS = 200
# Below this depth a value that does not fit is only marked.
_DEEPEST = 64
# Text that runs to more bytes a token than this is padding, and counts as too long unmeasured.
MOST_BYTES_PER_TOKEN = 32
_TRIES = 7

_FETCH = f"Parts marked … are left out. Get them with {handles.READ_RESULT}."
_GONE = "Parts marked … are left out and cannot be fetched. Ask for less."


def envelope(partial: Any, handle: str | None, *, brief: bool = False) -> str:
    about: dict[str, Any] = {"shortened": True if brief else _FETCH if handle else _GONE}
    if handle:
        about["handle"] = handle
    return compact(about if brief else about | {"partial": partial})


def fits(text: str, budget: int) -> bool:
    return len(text) <= budget * MOST_BYTES_PER_TOKEN and tokens.count(text) <= budget


def shorten(node: Node, budget: int, handle: str | None) -> str:
    """At most `budget` tokens, unless even the bare handle takes more."""
    found = largest(lambda room: envelope(abridge(node, room), handle), budget)
    return found or envelope(None, handle, brief=True)


def largest(write: Callable[[int], str], budget: int) -> str | None:
    """Search for the room, in bytes, in which `write` comes closest to `budget` tokens."""
    best, low, high = None, 0, budget * MOST_BYTES_PER_TOKEN
    room = 3 * budget
    for _ in range(_TRIES):
        text = write(room)
        if (used := tokens.count(text)) > budget:
            high = room
        else:
            best, low = text, room
            if used > 0.9 * budget:
                break
        guess = int(room * 0.96 * budget / used)
        room = guess if low < guess < high else (low + high) // 2
    while best is None and room > 0:
        room //= 2
        best = text if tokens.count(text := write(room)) <= budget else None
    return best


def abridge(node: Node, room: int, depth: int = 0) -> Any:
    """A value of about `room` bytes: small parts stay whole, and large ones share the rest."""
    if node.size <= max(room, _MARK):
        return node.raw
    if node.is_text:
        return _abridge_text(node, room)
    if not node.steps or depth > _DEEPEST:
        return f"…[{node.size} bytes]"
    room -= _MARK
    steps = _shown_steps(node, room)
    shown = share(node, steps, room, depth)
    if not (left := len(node.steps) - len(steps)):
        return shown
    if node.is_array:
        return [*shown, f"…[{left} more items from offset {len(steps)}]"]
    where = f" from offset {len(steps)}" if steps == node.steps[: len(steps)] else ""
    return {**shown, _unused("…", shown): f"[{left} more fields{where}]"}


def _shown_steps(node: Node, room: int) -> Sequence[Step]:
    steps, a_little = node.steps, _at_most(_LEAST_FIELD)
    if node.is_object and len(steps) <= _MOST_RECORD_FIELDS:
        # A record's keys are its outline. If some must go, the short ids and states stay.
        by_size = sorted(steps, key=lambda step: len(node.raw_child(step)))
        kept = set(by_size[: leading(node, by_size, room, a_little)])
        return [step for step in steps if step in kept]
    least = _at_most(min(room, max(_LEAST_ITEM, room // _SAMPLES)))
    return steps[: leading(node, steps, room, least) if room >= _MARK else 0]


def leading(node: Node, steps: Sequence[Step], room: int, need: Callable[[int], int]) -> int:
    """How many of the children fit, if each gets the room that `need` gives for its size."""
    for count, step in enumerate(steps):
        room -= need(len(node.raw_child(step)) + _label_size(step))
        if room < 0:
            return count
    return len(steps)


def share(node: Node, steps: Sequence[Step], room: int, depth: int = 0) -> Any:
    """These children, as an object or an array."""
    room -= sum(map(_label_size, steps))
    shown = {}
    for done, step in enumerate(sorted(steps, key=lambda step: len(node.raw_child(step)))):
        child, fair = node.child(step), room // (len(steps) - done)
        shown[step] = abridge(child, fair, depth + 1)
        room -= min(child.size, fair)
    if node.is_array:
        return [shown[step] for step in steps]
    return {node.label(str(step)): shown[step] for step in steps}


def _abridge_text(node: Node, room: int) -> str:
    # The end of a log or a stack trace is often what matters.
    text = node.text
    kept = max(room - _MARK, 0) * len(text) // node.size
    head, tail = kept - kept // 4, kept // 4
    mark = f"…[{len(text) - kept} more characters from offset {head}]"
    return text[:head] + mark + (f"…{text[-tail:]}" if tail else "")


def _at_most(least: int) -> Callable[[int], int]:
    return lambda size: min(size, least)


def _label_size(step: Step) -> int:
    return min(len(step), LONGEST_KEY) + 4 if isinstance(step, str) else 1


def _unused(key: str, taken: dict[str, Any]) -> str:
    while key in taken:
        key += key[0]
    return key
