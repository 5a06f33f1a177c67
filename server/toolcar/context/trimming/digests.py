"""What stands in the place of a tool result, or of dropped turns: a handle and their values."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from toolcar.context import handles
from toolcar.context.nodes import Node, compact
from toolcar.context.shortening import shorten
from toolcar.context.trimming import values
from toolcar.context.trimming.pieces import Message, Piece
from toolcar.context.trimming.values import Value
from toolcar.core import tokens

# A digest's values take a quarter of their result's tokens, within these bounds.
_DIGEST_TOKENS = 30, 120
_OPENING_CHARACTERS = 100
# What the user wrote, or the model has passed to a tool, is the most likely to be needed again.
_TRUST = {"user": 2.0, "tool_calls": 2.0}
# A note draws on this many pieces at the start of what it stands for, and at the end.
_FIRST_PIECES, _LAST_PIECES = 10, 120
# With this much room, a note names its values' fields and quotes the first request.
_ROOMY_TOKENS = 400
_VISIBLE_CHARACTERS = 20_000
_SPEAKERS = {"tool_calls": "call", "tool_results": "result"}


class Digests:
    def __init__(self, key: bytes | None) -> None:
        """Without a key there are no handles."""
        self._key = key
        self._find = cache(lambda piece: values.find(piece.text))
        self.stored: dict[str, bytes] = {}

    @property
    def blank(self) -> str | None:
        return handles.BLANK if self._key else None

    def seal(self, draft: str, content: str) -> str:
        """Give a draft its real handle, which costs the same tokens as the blank one."""
        if not self._key:
            return draft
        data = content.encode()
        self.stored[handle := handles.mint(self._key, data)] = data
        return draft.replace(handles.BLANK, handle, 1)

    def of_result(self, result: Piece) -> str:
        """It depends on the result alone, and so stays the same as the conversation grows."""
        least, most = _DIGEST_TOKENS
        found, is_json = self._find(result)
        chosen = _choose(found, min(max(result.tokens // 4, least), most), labelled=True)
        opening = "" if is_json else _opening(result.text, _OPENING_CHARACTERS)
        chosen = {value: about for value, about in chosen.items() if value not in opening}
        return self._draft(
            "shortened", True, begins=opening, values=values.write(chosen, labelled=True)
        )

    def excerpt(self, result: Piece, room: int) -> str:
        return shorten(Node.parse(result.text.encode()), room, self.blank)

    def of_turns(self, dropped: Sequence[Message], visible: str, room: int) -> str:
        """At most `room` tokens, if that is enough for the bare note."""
        pieces, roomy = _sampled(dropped), room >= _ROOMY_TOKENS
        first = next((piece.text for piece in pieces if piece.part == "user"), "")
        request = _opening(first, room // 2) if roomy else ""
        found = self._gather(pieces, visible)
        left = room - tokens.count(self._note(dropped, request, ""))
        while True:
            mentioned = values.write(_choose(found, left, labelled=roomy), labelled=roomy)
            note = self._note(dropped, request, mentioned)
            if (excess := tokens.count(note) - room) <= 0 or not (mentioned or request):
                return note
            left, request = left - excess, request if mentioned else ""

    def squeeze(
        self, dropped: Sequence[Message], results: Sequence[Piece], visible: str, room: int
    ) -> list[str]:
        """A note if turns are dropped, then a digest of each result, in `room` tokens together."""
        holders = [_sampled(dropped)] * bool(dropped) + [[result] for result in results]
        recent = [piece for pieces in holders for piece in pieces][-_FIRST_PIECES - _LAST_PIECES :]
        home = {
            v: at for at, pieces in enumerate(holders) for p in pieces for v in self._find(p)[0]
        }
        found = self._gather(recent, visible)

        def write(allowed: int) -> list[str]:
            shares: list[dict[str, Value]] = [{} for _ in holders]
            for value, about in _choose(found, allowed, labelled=False).items():
                shares[home[value]][value] = about
            texts = [values.write(share, labelled=False) for share in shares]
            note = [self._note(dropped, "", texts.pop(0))] if dropped else []
            return note + [self._draft("shortened", True, values=text) for text in texts]

        left = room - sum(tokens.count_each(write(0)))
        while (excess := sum(tokens.count_each(drafts := write(left))) - room) > 0 and left > 0:
            left -= excess
        return drafts

    def bare(self) -> str:
        return self._draft("shortened", True)

    def bare_note(self, turns: int) -> str:
        return self._draft("earlier_turns_removed", turns)

    def _note(self, dropped: Sequence[Message], request: str, mentioned: str) -> str:
        turns = dropped[-1].turn + 1
        return self._draft("earlier_turns_removed", turns, first_request=request, values=mentioned)

    def _draft(self, kind: str, detail: Any, **texts: str) -> str:
        fields = {kind: detail, "handle": self.blank, **texts}
        return compact({name: value for name, value in fields.items() if value})

    def _gather(self, pieces: Sequence[Piece], visible: str) -> dict[str, Value]:
        """A value gains from each mention, and most from a late one. Visible ones are left out."""
        found: dict[str, Value] = {}
        for at, piece in enumerate(pieces, 1):
            weight = _TRUST.get(piece.part, 1.0) * (1 + at / len(pieces))
            for value, (label, worth) in self._find(piece)[0].items():
                earlier, before = found.get(value, ("", 0.0))
                worth *= weight
                found[value] = Value(earlier or label, max(worth, before) + min(worth, before) / 3)
        shown = set(values.words(visible[-_VISIBLE_CHARACTERS:]))
        return {value: about for value, about in found.items() if value not in shown}


def is_digest(result: Piece) -> bool:
    """An earlier trim made it. A digest of that would only hide one handle behind another."""
    return result.text.startswith('{"shortened":true') and result.tokens < 2 * _DIGEST_TOKENS[1]


def transcript(dropped: Sequence[Message]) -> str:
    """What a note's handle stands for."""
    pieces = (piece for message in dropped for piece in message.pieces if piece.text)
    return compact(
        [
            {_SPEAKERS.get(p.part, p.part): f"{p.name} {p.text}" if p.name else p.text}
            for p in pieces
        ]
    )


def _choose(found: dict[str, Value], room: int, *, labelled: bool) -> dict[str, Value]:
    """The values that are worth most for their tokens, in their own order."""
    if room <= 0 or not found:
        return {}
    costs = tokens.count_each([f" {value}" for value in found])
    ranked = sorted(
        [
            (-about.worth / cost**0.5, at, cost, about.label)
            for at, (about, cost) in enumerate(zip(found.values(), costs, strict=True))
        ]
    )
    chosen, labels = set(), {""}
    for _, at, cost, label in ranked:
        if labelled and label not in labels:
            cost += 2 + len(label) // 6
        if cost <= room:
            room -= cost
            chosen.add(at)
            labels.add(label)
    return {value: about for at, (value, about) in enumerate(found.items()) if at in chosen}


def _sampled(dropped: Sequence[Message]) -> list[Piece]:
    pieces = [piece for message in dropped for piece in message.pieces if piece.text]
    return pieces[:_FIRST_PIECES] + pieces[_FIRST_PIECES:][-_LAST_PIECES:]


def _opening(text: str, length: int) -> str:
    return " ".join(text[:length].split()) + "…" * (len(text) > length)
