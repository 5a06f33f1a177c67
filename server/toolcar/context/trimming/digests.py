"""What stands in the place of a tool result, or of dropped turns: a handle and their values."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

from toolcar.context import handles
from toolcar.context.nodes import Node, compact
from toolcar.context.shortening import shorten
from toolcar.context.trimming import outcomes, values
from toolcar.context.trimming.pieces import Message, Piece, Removed
from toolcar.context.trimming.values import Value
from toolcar.core import tokens

# A digest's values take a third of their result's tokens, within these bounds.
_DIGEST_TOKENS = 40, 150
# A digest takes less than this share of its result, or is not made.
_WORTHWHILE = 0.75
_LEAST_RESULT_TOKENS = 60
_OPENING_CHARACTERS = 100
# What the user wrote, or the model has passed to a tool, is the most likely to be needed again.
_TRUST = {"user": 2.0, "tool_calls": 2.0}
# A note draws on this many pieces at the start of what it stands for, and at the end.
_FIRST_PIECES, _LAST_PIECES = 10, 120
# With this much room, a note names its values' fields and keeps a quarter for quotes.
_ROOMY_TOKENS = 400
_MOST_QUOTES = 16
# A note tells of this many results that may have run or that deny something, ahead of most values.
_MOST_CAUTIONS, _CAUTION_MERIT = 4, 20.0
_VISIBLE_CHARACTERS = 20_000
_SHORTENED = {"shortened": True}
_SPEAKERS = {"tool_calls": "call", "tool_results": "result"}


class Draft(NamedTuple):
    text: str
    tokens: int

    @classmethod
    def of(cls, text: str) -> "Draft":
        return cls(text, tokens.count(text))


class Digests:
    def __init__(self, key: bytes | None) -> None:
        """Without a key there are no handles."""
        self._key = key
        self._find = cache(lambda piece: values.find(piece.text, names=piece.part == "user"))
        self._short: dict[Piece, Draft | None] = {}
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

    def short(self, result: Piece) -> Draft | None:
        """Its digest, or None if that would save too little to be worth a fetch."""
        if result.tokens < _LEAST_RESULT_TOKENS or _is_digest(result):
            return None
        if result not in self._short:
            draft = Draft.of(self._of_result(result))
            self._short[result] = draft if draft.tokens < result.tokens * _WORTHWHILE else None
        return self._short[result]

    def _of_result(self, result: Piece) -> str:
        """It depends on the result alone, and so stays the same as the conversation grows."""
        least, most = _DIGEST_TOKENS
        found, is_json, outcome = self._find(result)
        opening = "" if is_json else _opening(result.text, _OPENING_CHARACTERS)
        if opening:
            shown = set(values.WORD.findall(opening))
            found = [each for each in found if each[2] not in shown]
        listed = _listed(found, min(max(result.tokens // 3, least), most), labelled=True)
        return self._draft(_SHORTENED, outcome=outcome, begins=opening, values=listed)

    def excerpt(self, result: Piece, room: int) -> str:
        return shorten(Node.parse(result.text.encode()), room, self.blank)

    def of_removed(self, removed: Removed, visible: str, room: int) -> str:
        """At most `room` tokens, if that is enough for the bare note."""
        pieces = _sampled(removed.messages)
        found, roomy = self._gather(pieces, visible), room >= _ROOMY_TOKENS
        found += self._cautions(pieces)
        left = room - tokens.count(self.note(removed)) - roomy * room // 4
        mentioned = _listed(found, left, labelled=roomy)
        while (excess := tokens.count(self.note(removed, mentioned)) - room) > 0 and mentioned:
            left -= excess
            mentioned = _listed(found, left, labelled=roomy)
        # Quotes take the rest: what began it all, the user's latest words, then the latest calls.
        said = [piece for piece in pieces if piece.part == "user"]
        calls = [p for p in pieces if p.part == "tool_calls" and removed.steps]
        note = self.note(removed, mentioned)
        quotes: dict[Piece, str] = {}
        for piece in [*said[:1], *said[:0:-1]][:_MOST_QUOTES] + calls[::-1][:_MOST_QUOTES]:
            length = room // 2 if piece.part == "user" else _OPENING_CHARACTERS
            more = quotes | {piece: _opening(_spoken(piece), length)}
            shown = ([more[each] for each in group if each in more] for group in (said, calls))
            if tokens.count(longer := self.note(removed, mentioned, *shown)) <= room:
                note, quotes = longer, more
        return note

    def squeeze(
        self, removed: Removed, results: Sequence[Piece], visible: str, room: int
    ) -> list[str]:
        """A note if anything is removed, then a digest of each result, in `room` tokens in all."""
        dropped = removed.messages
        spare = room - bool(dropped) * tokens.count(self.note(removed))
        told = self._outcomes(results, spare - len(results) * tokens.count(self.bare()))
        # A result's values do not stand without its outcome.
        holders = [_sampled(dropped)] * bool(dropped) + [[r] * (r in told) for r in results]
        placed = [(at, piece) for at, pieces in enumerate(holders) for piece in pieces]
        placed = placed[-_FIRST_PIECES - _LAST_PIECES :]
        home = {value: at for at, piece in placed for _, _, value, _ in self._find(piece)[0]}
        found = self._gather([piece for _, piece in placed], visible)
        for caution in self._cautions(holders[0] if dropped else ()):
            found.append(caution)
            home[caution[2]] = 0

        def write(allowed: int) -> list[str]:
            shares: list[list[Value]] = [[] for _ in holders]
            for each in values.choose(found, allowed, labelled=False):
                shares[home[each[2]]].append(each)
            texts = [values.write(share, labelled=False) for share in shares]
            note = [self.note(removed, texts.pop(0))] if dropped else []
            return note + [
                self._draft(_SHORTENED, outcome=told.get(result, ""), values=text)
                for result, text in zip(results, texts, strict=True)
            ]

        left = room - sum(tokens.count_each(write(0)))
        while (excess := sum(tokens.count_each(drafts := write(left))) - room) > 0 and left > 0:
            left -= excess
        return drafts

    def bare(self) -> str:
        return self._draft(_SHORTENED)

    def note(
        self,
        removed: Removed,
        mentioned: str = "",
        said: Sequence[str] = (),
        calls: Sequence[str] = (),
    ) -> str:
        counts = {"earlier_turns_removed": removed.turns, "tool_steps_removed_below": removed.steps}
        return self._draft(counts, user_said=said, last_removed_calls=calls, values=mentioned)

    def _draft(self, heading: Mapping[str, int], **texts: Sequence[str]) -> str:
        fields = {**heading, "handle": self.blank, **texts}
        return compact({name: value for name, value in fields.items() if value})

    def _outcomes(self, results: Sequence[Piece], room: int) -> dict[Piece, str]:
        """Those that `room` tokens can add to bare digests, the latest first."""
        told, bare = {}, tokens.count(self.bare())
        for result in reversed(results):
            outcome = self._find(result)[2]
            cost = tokens.count(self._draft(_SHORTENED, outcome=outcome)) - bare if outcome else 0
            if cost <= max(room, 0):
                told[result], room = outcome, room - cost
        return told

    def _cautions(self, pieces: Sequence[Piece]) -> list[Value]:
        """A note mixes many results, so each outcome is named by its result's first value."""
        merits = {}
        for found, _, outcome in (self._find(p) for p in pieces if p.part == "tool_results"):
            if (warns := outcome == outcomes.WARNING) or "=false" in outcome:
                subject = f"{found[0][2]}: " if found else ""
                merits[subject + outcome] = _CAUTION_MERIT * (1 + warns)
        chosen = sorted(merits, key=merits.__getitem__)[-_MOST_CAUTIONS:]
        return [(merits[text], tokens.count(text) + 2, text, "") for text in chosen]

    def _gather(self, pieces: Sequence[Piece], visible: str) -> list[Value]:
        """A value gains from each mention, and most from a late one. Visible ones are left out."""
        found: dict[str, Value] = {}
        for at, piece in enumerate(pieces, 1):
            weight = _TRUST.get(piece.part, 1.0) * (1 + at / len(pieces))
            for merit, cost, value, label in self._find(piece)[0]:
                before, _, _, first_label = found.get(value, (0.0, 0, "", ""))
                less, more = sorted((before, merit * weight))
                found[value] = more + less / 3, cost, value, first_label or label
        shown = set(values.WORD.findall(visible[-_VISIBLE_CHARACTERS:]))
        return [each for value, each in found.items() if value not in shown]


def _is_digest(result: Piece) -> bool:
    """An earlier trim made it. A digest of that would only hide one handle behind another."""
    return result.text.startswith('{"shortened":true') and result.tokens < 2 * _DIGEST_TOKENS[1]


def transcript(dropped: Sequence[Message]) -> str:
    """What a note's handle stands for."""
    pieces = (piece for message in dropped for piece in message.pieces if piece.text)
    return compact([{_SPEAKERS.get(piece.part, piece.part): _spoken(piece)} for piece in pieces])


def _spoken(piece: Piece) -> str:
    return f"{piece.name} {piece.text}" if piece.name else piece.text


def _listed(found: list[Value], room: int, *, labelled: bool) -> str:
    return values.write(values.choose(found, room, labelled=labelled), labelled=labelled)


def _sampled(dropped: Sequence[Message]) -> list[Piece]:
    pieces = [piece for message in dropped for piece in message.pieces if piece.text]
    return pieces[:_FIRST_PIECES] + pieces[_FIRST_PIECES:][-_LAST_PIECES:]


def _opening(text: str, length: int) -> str:
    return " ".join(text[:length].split()) + "…" * (len(text) > length)
