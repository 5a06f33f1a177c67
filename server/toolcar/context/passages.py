"""Finds the parts of a stored text or JSON value that best fit a query."""

import heapq
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import msgspec
from msgspec import Raw

from toolcar.context import words
from toolcar.context.nodes import Node, Step

# In bytes, which follow tokens more closely than characters do.
PASSAGE_BYTES = 900
# Smaller items are searched and shown in runs: there may be millions.
_TINY_ITEM_BYTES = 12
_MOST_TERMS = 64
# A match that scores less than this share of the best is noise.
_RELEVANT = 0.4
_BREAK = re.compile(r"\n\s*|[.!?]\s+|[。\uff01\uff1f]")
_SPACE = re.compile(r"\s+")


class Passage(NamedTuple):
    path: tuple[Step, ...]
    # Where it starts in the string or array at `path`, or None if it is the whole value there.
    offset: int | None
    value: str | Raw


def search(node: Node, query: str, size: int, most: int) -> list[Passage]:
    """The best passages of about `size` bytes, best first. No index is kept."""
    passages = list(_divide(node, size))
    texts = [words.fold(_searched(passage)) for passage in passages]
    average = sum(map(len, texts)) / max(len(texts), 1) or 1
    scores: dict[int, float] = defaultdict(float)
    for literal, pattern in _patterns(query):
        counts = {
            at: count
            for at, text in enumerate(texts)
            if literal in text and (count := len(pattern.findall(text)))
        }
        rarity = words.rarity(len(counts), len(texts))
        for at, count in counts.items():
            # Holding each of the terms matters more than repeating one.
            scores[at] += rarity * (2 + words.strength(count, len(texts[at]) / average))
    best = heapq.nsmallest(2 * most, scores, key=lambda at: (-scores[at], at))
    chosen: list[int] = []
    for at in best:
        repeats = (
            near in chosen and _overlap(passages[at], passages[near]) for near in (at - 1, at + 1)
        )
        if scores[at] >= _RELEVANT * scores[best[0]] and not any(repeats):
            chosen.append(at)
    return [_widened(node, passages[at], size) for at in chosen[:most]]


def _patterns(query: str) -> Iterator[tuple[str, re.Pattern[str]]]:
    """For each term, a string that any match contains and a pattern that confirms it."""
    for word in list(dict.fromkeys(words.split(query)))[:_MOST_TERMS]:
        root = os.path.commonprefix([word, words.stem(word)])  # noqa: RUF071
        if word.isdigit():
            yield word, _bounded(word, r"\d")
        elif not word.isascii() or len(root) > 3:
            yield root, re.compile(re.escape(root))
        else:
            yield root, _bounded(root, "[a-z]", f"(?:{word[len(root) :]}|s|.?ed|.?ing)?")
    # Then what was written as one: a code such as `AB-12`, and the whole query as a phrase.
    folded = words.fold(query).split()[:_MOST_TERMS]
    for chunk in dict.fromkeys(chunk.strip("\"'.,;:!?()") for chunk in [*folded, " ".join(folded)]):
        if chunk and words.split(chunk) != [chunk]:
            yield (
                chunk,
                _bounded(chunk, "[a-z0-9]") if chunk.isascii() else re.compile(re.escape(chunk)),
            )


def _bounded(literal: str, neighbour: str, ending: str = "") -> re.Pattern[str]:
    # The literal comes first, since that is what makes a pattern quick to find.
    literal = re.escape(literal)
    return re.compile(f"{literal}(?<!{neighbour}{literal}){ending}(?!{neighbour})")


def _divide(root: Node, size: int) -> Iterator[Passage]:
    pending: list[tuple[tuple[Step, ...], Raw]] = [((), root.raw)]
    while pending:
        path, raw = pending.pop()
        node = Node(raw) if len(raw) > size else None
        if node and node.is_text:
            yield from _windows(path, node.text, _width(node, size))
        elif node and node.is_array and node.size < _TINY_ITEM_BYTES * len(node.steps):
            yield from _runs(path, node, size // _TINY_ITEM_BYTES)
        elif node and node.steps:
            pending += [((*path, step), node.raw_child(step)) for step in reversed(node.steps)]
        else:
            yield Passage(path, None, raw)


def _windows(path: tuple[Step, ...], text: str, width: int) -> Iterator[Passage]:
    """They overlap by half, so that any short sentence is whole in one of them."""
    for start in range(0, max(len(text) - width // 2, 1), width // 2):
        yield Passage(path, start, text[start : start + width])


def _runs(path: tuple[Step, ...], node: Node, length: int) -> Iterator[Passage]:
    for start in range(0, len(node.steps), length):
        items = list(map(node.raw_child, node.steps[start : start + length]))
        yield Passage(path, start, Node.of(items).raw)


def _width(node: Node, size: int) -> int:
    return max(size * len(node.text) // node.size, 16)


def _searched(passage: Passage) -> str:
    if isinstance(passage.value, str):
        return " ".join(passage.value.split())
    text = bytes(passage.value).decode()
    if "\\" in text:
        text = re.sub(r"(?:\\u[0-9a-fA-F]{4})+|\\.", _unescaped, text)
    key = passage.path[-1] if passage.path else ""
    return f"{key} {text}" if isinstance(key, str) else text


def _unescaped(escape: re.Match[str]) -> str:
    return _SPACE.sub(" ", msgspec.json.decode(f'"{escape[0]}"', type=str))


def _overlap(one: Passage, other: Passage) -> bool:
    return isinstance(one.value, str) and one.path == other.path


def _widened(node: Node, passage: Passage, size: int) -> Passage:
    """A window grows to the ends of its sentences, within reason."""
    if passage.offset is None or not isinstance(passage.value, str):
        return passage
    for step in passage.path:
        node = node.child(step)
    text, reach = node.text, _width(node, size) // 2
    start, end = passage.offset, passage.offset + len(passage.value)
    before = [found.end() for found in _BREAK.finditer(text, max(start - reach, 0), start)]
    start = before[-1] if before else max(start - reach, 0)
    end = after.end() if (after := _BREAK.search(text, end, end + reach)) else end + reach
    return Passage(passage.path, start, text[start:end])
