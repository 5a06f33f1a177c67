"""Ranks tools by how well they fit a request: BM25 over their names, descriptions and fields."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from toolcar.context import words
from toolcar.core.references import subschemas
from toolcar.core.tool import Tool

# What a word counts for, by where it stands.
_NAME, _DESCRIPTION, _FIELD, _CHOICE, _FIELD_DESCRIPTION = 3.0, 2.0, 1.0, 1.0, 0.5
# Of a longer request, the start and the end are read.
_QUERY_CHARACTERS = 4000


class ToolIndex:
    def __init__(self, tools: Sequence[Tool]) -> None:
        self._tools = tools
        self._by_name = {tool.name: at for at, tool in enumerate(tools)}
        bags = [_bag(tool) for tool in tools]
        average = sum(sum(bag.values()) for bag in bags) / max(len(bags), 1) or 1
        holders = Counter(term for bag in bags for term in bag)
        self._postings: dict[str, list[tuple[int, float]]] = defaultdict(list)
        for at, bag in enumerate(bags):
            length = sum(bag.values()) / average
            for term, count in bag.items():
                weight = words.rarity(holders[term], len(bags)) * words.strength(count / 2, length)
                self._postings[term].append((at, weight))

    def search(self, query: str, limit: int, wanted: Callable[[Tool], bool] = bool) -> list[Tool]:
        """Best first. A tool that shares no word with the request is left out."""
        if len(query) > _QUERY_CHARACTERS:
            query = f"{query[: _QUERY_CHARACTERS // 2]} {query[-_QUERY_CHARACTERS // 2 :]}"
        scores: dict[int, float] = defaultdict(float)
        for term in dict.fromkeys(_terms(query)):
            for at, weight in self._postings.get(term, ()):
                scores[at] += weight
        if (named := self._by_name.get(query.strip())) is not None:
            scores[named] = float("inf")
        allowed = (at for at in scores if wanted(self._tools[at]))
        best = heapq.nsmallest(limit, allowed, key=lambda at: (-scores[at], at))
        return [self._tools[at] for at in best]


def _terms(text: str) -> list[str]:
    # A number in a request is an argument, and says nothing of the tool.
    return [words.stem(word) for word in words.split(text) if not word.isdigit()]


def _bag(tool: Tool) -> dict[str, float]:
    bag: dict[str, float] = defaultdict(float)
    texts = (tool.name, _NAME), (tool.description, _DESCRIPTION)
    for text, weight in (*texts, *_schema_texts(tool.contract.input_schema)):
        for term in _terms(text):
            bag[term] += weight
    return bag


def _schema_texts(schema: Any) -> Iterator[tuple[str, float]]:
    for _, node in subschemas(schema):
        yield " ".join(node.get("properties", ())), _FIELD
        yield " ".join(each for each in node.get("enum", ()) if isinstance(each, str)), _CHOICE
        yield str(node.get("description", "")), _FIELD_DESCRIPTION
