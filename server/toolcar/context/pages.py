"""What `read_result` answers: a page of a stored value, or the matches of a search in it."""

from collections.abc import Sequence
from functools import partial
from typing import Any, cast

from toolcar.context import handles, passages, paths
from toolcar.context.nodes import Node, Step, compact
from toolcar.context.shortening import MOST_BYTES_PER_TOKEN, abridge, fits, largest, leading, share

_MATCHES = 8
_NO_MATCH = "Nothing matches. Try other words, or leave out the query to read in order."


def read(content: bytes, handle: str, path: str, query: str, offset: int, budget: int) -> bytes:
    """JSON of at most `budget` tokens. Raises Failure."""
    is_document = handle.startswith(handles.DOCUMENT)
    root = Node.of(content.decode()) if is_document else Node.parse(content)
    steps = paths.parse(path.strip())
    if not query.strip():
        return _page(paths.select(root, steps), offset, budget).encode()
    # A search covers all below the first `[*]`, so that each match has a true path.
    base = cast(list[Step], steps[: steps.index(None)] if None in steps else steps)
    return _matches(paths.select(root, base), base, query, offset, budget).encode()


def _page(node: Node, offset: int, budget: int) -> str:
    total = len(node.text if node.is_text else node.steps)
    if offset and offset >= total:
        raise paths.refusal("offset", "This is past the end. Use the `next_offset` of a page.")
    if not offset and node.size <= budget * MOST_BYTES_PER_TOKEN:
        whole = compact({"value": node.raw})
        if fits(whole, budget):
            return whole

    def write(room: int) -> str:
        value: Any
        if node.is_text:
            value = node.text[offset : offset + max(room, 1)]
        elif total:
            steps = node.steps[offset : offset + max(room, 1)]
            # Whole items only, but one that no page could hold is abridged beside the others.
            count = leading(node, steps, room, lambda size: size if size <= room else room // 2)
            value = share(node, steps[: max(count, 1)], room)
        else:
            # A number, and a very long one.
            return compact({"value": abridge(node, room)})
        end = offset + len(value)
        return compact(
            {"value": value, "total": total} | ({"next_offset": end} if end < total else {})
        )

    return largest(write, budget) or write(0)


def _matches(node: Node, base: Sequence[Step], query: str, offset: int, budget: int) -> str:
    size = min(passages.PASSAGE_BYTES, budget)
    found = passages.search(node, query, size, offset + _MATCHES + 1)[offset:]
    if not found:
        return compact({"matches": [], "hint": _NO_MATCH})
    matches = [_describe(passage, base) for passage in found[:_MATCHES]]

    def write(shown: list[Any]) -> str:
        more = {"next_offset": offset + len(shown)} if len(shown) < len(found) else {}
        return compact({"matches": shown} | more)

    while matches[1:] and not fits(write(matches), budget):
        matches.pop()
    if fits(write(matches), budget):
        return write(matches)
    first = partial(abridge, Node.of(matches[0]))
    return largest(lambda room: write([first(room)]), budget) or write([first(0)])


def _describe(passage: passages.Passage, base: Sequence[Step]) -> dict[str, Any]:
    path = paths.write([*base, *passage.path])
    match: dict[str, Any] = {"path": path} if path else {}
    if passage.offset is not None:
        match["offset"] = passage.offset
    return match | {"text" if isinstance(passage.value, str) else "value": passage.value}
