"""Decides how much to shorten, by arithmetic alone.

The conversation is played again from its start. Whenever it outgrows the budget it is cut well
below it, and otherwise only added to. A longer conversation repeats the same decisions, so its
trimmed form keeps its prefix for many turns, although nothing is remembered between requests.
"""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

from toolcar.context.trimming.pieces import Message, Piece, Removed
from toolcar.context.trimming.steps import Step, droppable

# The share of the budget, after the system prompt, that is in use just after a cut.
_LOW_WATER = 0.7
# The note on dropped turns takes at least this share of the same, up to a limit.
_NOTE_SHARE, _MOST_NOTE_TOKENS = 0.4, 800
# A turn of up to this many stale steps loses some only if not even bare digests would fit.
_FEW_STEPS = 12
# Once a turn is losing steps, this many of the latest are the last to be touched.
_LATEST = 3
# What bare digests would save is reckoned over this many last results, to keep the time linear.
_MOST_SQUEEZED = 64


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
    # The same for a note that counts steps too.
    bare_steps_note: int

    # The first so many turns are dropped, and the first so many stale steps are shed.
    dropped: int = 0
    shed: int = 0
    # What their note may take, and how many messages there were when it was last written.
    note_tokens: int = 0
    noted_at: int = 0
    # The first so many results are digests, and the first so many have been seen by the model.
    digested: int = 0
    seen: int = 0
    results: list[Piece] = field(default_factory=list)

    _steps: list[Step] = field(default_factory=list)
    _shed_results: set[Piece] = field(default_factory=set)
    _turn_of: list[int] = field(default_factory=list)
    # For each turn, what it takes now, and what all before it took whole.
    _turn_tokens: list[int] = field(default_factory=list)
    _whole_before: list[int] = field(default_factory=list)
    _digests: dict[Piece, int] = field(default_factory=dict)
    _added: int = 0
    _whole: int = 0
    _kept: int = 0

    def play(self, messages: Sequence[Message]) -> Removed:
        stale = droppable(messages)
        for message, following in zip_longest(messages, messages[1:]):
            self._add(message)
            if message in stale:
                self._steps.append(stale[message])
            # Only where the model is asked does the budget have to hold.
            if following is None or following.role == "assistant" != message.role:
                self._restore_last_turns()
                if self._used > self.room:
                    self._cut()
        self._keep_all_if_possible()
        steps = [step for step in self._steps[: self.shed] if step.turn >= self.dropped]
        shed = {message for step in steps for message in step.messages}
        gone = [m for m in messages if m in shed or (m.turn < self.dropped and m.role != "system")]
        return Removed(gone, self.dropped, len(steps))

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

    @property
    def _last_turns_are_shedding(self) -> bool:
        return self.shed > 0 and self._steps[self.shed - 1].turn >= self._old_turns

    @property
    def _least_note(self) -> int:
        if self.shed and self._steps[self.shed - 1].turn >= self.dropped:
            return self.bare_steps_note
        return self.bare_note if self.dropped else 0

    @property
    def _least(self) -> int:
        """What is kept, with a bare note and bare digests."""
        saved = (self._tokens(result) - self.bare_digest for result in self._last_results())
        return self._kept + self._least_note - sum(max(n, 0) for n in saved)

    def _last_results(self) -> list[Piece]:
        first = max(self.first_result_of(self.dropped), len(self.results) - _MOST_SQUEEZED)
        return [result for result in self.results[first:] if result not in self._shed_results]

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
        if self._last_turns_are_shedding:
            self._digest(min(len(self.results) - _LATEST, self.seen), low)
            self._drop(old, low)
            self._shed(_LATEST, low)
        # Results of the last turns that must give way anyhow do so before an older turn does.
        if (overflow := self._last_turns_overflow) and self._used > self.room:
            self._digest(self.seen, low)
            unseen = sum(result.tokens for result in self.results[self.seen :])
            if self._used > self.room and unseen > self.room / 2:
                self._digest(len(self.results), low)
        worth_dropping = self._whole_before[old] > self.bare_note
        if worth_dropping and (self._used > self.room or self.dropped):
            self._drop(old, low)
        if overflow and self._used > self.room:
            self._shed(_FEW_STEPS, low)
            if self._last_turns_are_shedding or self._least > self.room:
                self._shed(0, low)
            if self._kept + self._least_note > self.room:
                self._digest(len(self.results), low)

    def _drop(self, limit: int, target: float) -> None:
        while self.dropped < limit and self._used > target:
            self._kept -= self._turn_tokens[self.dropped]
            self.dropped += 1
            self._renew_note(target)

    def _shed(self, spared: int, target: float) -> None:
        while self.shed < len(self._steps) - spared and self._used > target:
            step, self.shed = self._steps[self.shed], self.shed + 1
            if step.turn >= self.dropped:
                saved = sum(result.tokens - self._tokens(result) for result in step.results)
                self._change(step.turn, saved - step.tokens)
                self._shed_results.update(step.results)
                self._renew_note(target)

    def _renew_note(self, target: float) -> None:
        wanted = int(max(self.room * _NOTE_SHARE, target - self._kept))
        self.note_tokens = max(min(wanted, _MOST_NOTE_TOKENS), self._least_note)
        self.noted_at = self._added

    def _digest(self, limit: int, target: float) -> None:
        while self.digested < limit and self._used > target:
            result, turn = self.results[self.digested], self._turn_of[self.digested]
            self.digested += 1
            if turn >= self.dropped and result not in self._shed_results:
                self._digests[result] = self.digest_tokens(result)
                self._change(turn, self._digests[result] - result.tokens)

    def _restore_last_turns(self) -> None:
        """Once a long turn is no longer among them, they may fit whole again."""
        first = self.first_result_of(self._old_turns)
        if (self.digested <= first and not self.shed) or self._last_turns_overflow:
            return
        while self.digested > first:
            self.digested -= 1
            result = self.results[self.digested]
            if result not in self._shed_results:
                self._change(self._turn_of[self.digested], result.tokens - self._tokens(result))
            self._digests.pop(result, None)
        while self._last_turns_are_shedding:
            self.shed -= 1
            step = self._steps[self.shed]
            self._shed_results.difference_update(step.results)
            self._change(step.turn, step.tokens)
            self.note_tokens *= bool(self.dropped or self.shed)

    def _keep_all_if_possible(self) -> None:
        """What an earlier cut had to remove may fit again."""
        if self.dropped or self.shed:
            digested = max(self.digested, self.first_result_of(self._old_turns))
            shortened = self.results[:digested]
            least = self._whole - sum(result.tokens for result in shortened)
            floor = sum(min(result.tokens, self.bare_digest) for result in shortened)
            if least + floor <= self.room >= least + sum(map(self.digest_tokens, shortened)):
                self.dropped, self.shed, self.digested = 0, 0, digested

    def _tokens(self, result: Piece) -> int:
        return self._digests.get(result, result.tokens)

    def _change(self, turn: int, tokens: int) -> None:
        self._turn_tokens[turn] += tokens
        self._kept += tokens
