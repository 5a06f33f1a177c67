"""Decides how much to shorten, by arithmetic alone.

The conversation is played again from its start. Whenever it outgrows the budget it is cut well
below it, and otherwise only added to. A longer conversation repeats the same decisions, so its
trimmed form keeps its prefix for many turns, although nothing is remembered between requests.
"""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from toolcar.context.trimming.pieces import Message, Piece

# The share of the budget, after the system prompt, that is in use just after a cut.
_LOW_WATER = 0.7
# The note on dropped turns takes at least this share of the same, up to a limit.
_NOTE_SHARE, _MOST_NOTE_TOKENS = 0.4, 800
# The digests of this many last results keep their values, however long their turn is.
_LATEST = 12


@dataclass
class Plan:
    # The budget, less the system prompt.
    room: int
    keep_turns: int
    # What a result takes as a digest. It is never more than it takes whole.
    digest_tokens: Callable[[Piece], int]
    # What a digest takes without values, and a note with the messages that carry it.
    bare_digest: int
    bare_note: int

    # The first so many turns are dropped.
    dropped: int = 0
    # What their note may take, and how many messages there were when it was last written.
    note_tokens: int = 0
    noted_at: int = 0
    # The first so many results are digests, and the first so many of those are bare.
    digested: int = 0
    bared: int = 0
    results: list[Piece] = field(default_factory=list)
    # The first so many results have been seen by the model.
    seen: int = 0

    _turn_of: list[int] = field(default_factory=list)
    # For each turn, what it takes now, and what all before it took whole.
    _turn_tokens: list[int] = field(default_factory=list)
    _whole_before: list[int] = field(default_factory=list)
    _added: int = 0
    _whole: int = 0
    _kept: int = 0

    def play(self, messages: Sequence[Message]) -> None:
        for message, following in zip(messages, [*messages[1:], None], strict=True):
            self._add(message)
            # Only where the model is asked does the budget have to hold.
            if following is None or following.role == "assistant" != message.role:
                self._restore_last_turns()
                if self._used > self.room:
                    self._cut()
        self._keep_all_turns_if_possible()

    def first_result_of(self, turn: int) -> int:
        return bisect_left(self._turn_of, turn)

    @property
    def _used(self) -> int:
        return self._kept + self.note_tokens

    @property
    def _old_turns(self) -> int:
        return max(len(self._turn_tokens) - self.keep_turns, 0)

    @property
    def _last_turns_overflow(self) -> bool:
        old = self._whole_before[self._old_turns]
        return self._whole - old + min(old, self.bare_note) > self.room

    def _add(self, message: Message) -> None:
        self._added += 1
        if message.turn == len(self._turn_tokens):
            self._turn_tokens.append(0)
            self._whole_before.append(self._whole)
        if message.role == "system":
            self.room -= message.tokens
            return
        if message.role == "assistant":
            self.seen = len(self.results)
        self._whole += (tokens := message.tokens)
        self._change(message.turn, tokens)
        for result in message.results:
            self.results.append(result)
            self._turn_of.append(message.turn)

    def _cut(self) -> None:
        low, old = self.room * _LOW_WATER, self._old_turns
        self._digest(self.first_result_of(old), low)
        # Results of the last turns that must give way anyhow do so before an older turn does.
        if (overflow := self._last_turns_overflow) and self._used > self.room:
            self._digest(self.seen, low)
            unseen = sum(result.tokens for result in self.results[self.seen :])
            if self._used > self.room and unseen > self.room / 2:
                self._digest(len(self.results), low)
        worth_dropping = self._whole_before[old] > self.bare_note
        if worth_dropping and (self._used > self.room or self.dropped):
            self._drop(old, low)
        if overflow and (self._used > self.room or self.bared):
            while self.bared < min(self.digested, len(self.results) - _LATEST) and self._used > low:
                self._move(self.bared, self.digested, self.bared + 1)
        if overflow and self._kept + self.bare_note * bool(self.dropped) > self.room:
            self._digest(len(self.results), low)

    def _drop(self, limit: int, target: float) -> None:
        while self.dropped < limit and self._used > target:
            self._kept -= self._turn_tokens[self.dropped]
            self.dropped, self.noted_at = self.dropped + 1, self._added
            wanted = int(max(self.room * _NOTE_SHARE, target - self._kept))
            self.note_tokens = max(min(wanted, _MOST_NOTE_TOKENS), self.bare_note)

    def _digest(self, limit: int, target: float) -> None:
        while self.digested < limit and self._used > target:
            self._move(self.digested, self.digested + 1, self.bared)

    def _restore_last_turns(self) -> None:
        first = self.first_result_of(self._old_turns)
        if self.digested > first and not self._last_turns_overflow:
            for at in reversed(range(first, self.digested)):
                self._move(at, at, min(self.bared, at))

    def _keep_all_turns_if_possible(self) -> None:
        """A turn that an earlier cut had to drop may fit again."""
        if self.dropped:
            digested = max(self.digested, self.first_result_of(self._old_turns))
            shortened = self.results[:digested]
            least = self._whole - sum(result.tokens for result in shortened)
            floor = sum(min(result.tokens, self.bare_digest) for result in shortened)
            if least + floor <= self.room >= least + sum(map(self.digest_tokens, shortened)):
                self.dropped, self.digested, self.bared = 0, digested, 0

    def _move(self, at: int, digested: int, bared: int) -> None:
        """Move the frontiers across one result."""
        before = self._tokens(at)
        self.digested, self.bared = digested, bared
        self._change(self._turn_of[at], self._tokens(at) - before)

    def _tokens(self, at: int) -> int:
        result = self.results[at]
        if at >= self.digested or self._turn_of[at] < self.dropped:
            return result.tokens
        return (
            min(result.tokens, self.bare_digest) if at < self.bared else self.digest_tokens(result)
        )

    def _change(self, turn: int, tokens: int) -> None:
        self._turn_tokens[turn] += tokens
        self._kept += tokens
