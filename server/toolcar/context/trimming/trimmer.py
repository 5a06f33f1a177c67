"""Carries out a plan, and says what it did."""

import gc
from collections.abc import Sequence

from toolcar.context import handles
from toolcar.context.trimming.digests import Digests, Draft, transcript
from toolcar.context.trimming.history import History
from toolcar.context.trimming.pieces import FRAMING_TOKENS, Piece, Removed, Trimmed, TrimRequest
from toolcar.context.trimming.plan import Plan
from toolcar.core import tokens

DEFAULT_KEPT_TURNS = 2
_LONG_SYSTEM_TOKENS = 800
# With less room than this, the start of a result says less than its digest.
_LEAST_EXCERPT_TOKENS = 300
# What a note needs besides its text: its own message, and the one that acknowledges it.
_CARRIAGE = 2 * FRAMING_TOKENS + 1

_UNFIT = (
    "The history cannot fit {} tokens. It needs {}: the system prompt takes {}, and the last {}"
    " turn(s) take {} with all else behind handles. To make it fit, {}."
)
_LONG_SYSTEM = (
    "The system prompt takes {} tokens, which is over {}. Store its reference material as a"
    " document, and keep only intent and constraints."
)
_STRIPPED = (
    "Signed thinking was removed, since its signatures cover the history that was edited. A model"
    " with a manual thinking budget needs that of the last turn: set keep_last_thinking for it."
)
_KEPT = "The last turn's signed thinking follows an edit. Models that check the prefix refuse it."
_SHED = "The last turns were too long, so a note stands for {} of their earlier tool step(s)."
_AWAITING = "The last tool calls have no results yet. Add them before the model is asked again."


def trim(request: TrimRequest, key: bytes | None) -> Trimmed:
    """Without a key, what is left out gets no handle. Raises Failure for a broken history."""
    # A long history is many objects that all live to the end, and collecting among them would
    # make the time grow faster than the history.
    gc.disable()
    try:
        return _trim(request, key)
    finally:
        gc.enable()


def _trim(request: TrimRequest, key: bytes | None) -> Trimmed:
    history, system = History(request.format, request.messages_json), tokens.count(request.system)

    def by_part() -> dict[str, int]:
        parts = history.tokens_by_part()
        parts["system"] += system
        return parts

    before = by_part()
    trimmed = Trimmed(request.messages_json, before, before)
    trimmed.to_renew = handles.find_all(f"{request.system} {request.messages_json}")
    if not request.max_tokens or sum(before.values()) > request.max_tokens:
        _Trimmer(history, request, system, Digests(key), trimmed).run()
        if (after := by_part()) != before or trimmed.left_out:
            trimmed.messages_json, trimmed.parts_after = history.write(), after
    if before["system"] > _LONG_SYSTEM_TOKENS:
        trimmed.warnings.append(_LONG_SYSTEM.format(before["system"], _LONG_SYSTEM_TOKENS))
    if history.awaits_results:
        trimmed.warnings.append(_AWAITING)
    return trimmed


class _Trimmer:
    def __init__(
        self, history: History, request: TrimRequest, system: int, digests: Digests, report: Trimmed
    ) -> None:
        self._history = history
        self._request = request
        self._room = request.max_tokens - system
        self._digests = digests
        self._report = report
        self._keep = request.keep_last_turns or DEFAULT_KEPT_TURNS
        self._bare_tokens = tokens.count(digests.bare())
        # What is to take the place of results, and of the removed messages.
        self._drafts: dict[Piece, Draft] = {}
        self._note = Draft("", 0)
        self._removed = Removed()

    def run(self) -> None:
        if self._request.max_tokens:
            self._strip_thinking()
            self._fit()
        else:
            stale = (m for m in self._history.messages if m.turn < self._history.turns - self._keep)
            self._shorten([result for message in stale for result in message.results])
            if self._drafts:
                self._strip_thinking()
        self._apply()

    def _strip_thinking(self) -> None:
        history = self._history
        if history.strip_signed_thinking(history.turns - self._request.keep_last_thinking):
            self._report.warnings += [_STRIPPED] * (not self._request.keep_last_thinking)
        if history.signed():
            self._report.warnings.append(_KEPT)

    def _fit(self) -> None:
        messages = self._history.messages
        if self._spare() >= 0:
            return
        bare_note, steps_note = (
            tokens.count(self._digests.note(Removed((), self._history.turns, steps))) + _CARRIAGE
            for steps in (0, len(messages))
        )
        plan = Plan(
            self._room, self._keep, self._digest_tokens, self._bare_tokens, bare_note, steps_note
        )
        self._removed = plan.play(messages)
        gone = set(self._removed.messages)
        staying = {result for m in messages if m not in gone for result in m.results}
        self._shorten(digested := [r for r in plan.results[: plan.digested] if r in staying])
        if gone:
            # Only what stays as it is until the next cut may be left out of the note.
            kept = (m for m in messages[: plan.noted_at] if m not in gone)
            visible = " ".join(p.text for m in kept for p in m.pieces if not p.replace)
            note = self._digests.of_removed(self._removed, visible, plan.note_tokens - _CARRIAGE)
            self._note = Draft.of(note)
        if self._spare() < 0:
            self._squeeze(digested)
        else:
            self._show_more(plan.results[plan.seen : plan.digested])

    def _shorten(self, results: Sequence[Piece]) -> None:
        self._drafts |= {
            result: draft for result in results if (draft := self._digests.short(result))
        }

    def _squeeze(self, results: Sequence[Piece]) -> None:
        """The note and the digests share what the last turns leave, if that makes them fit."""
        results = [result for result in results if result.tokens > self._bare_tokens]
        earlier = self._drafts.copy(), self._note
        self._drafts |= dict.fromkeys(results, Draft("", 0))
        self._note = Draft("", 0)
        room, gone = self._spare(), set(self._removed.messages)
        kept = (piece for m in self._history.messages if m not in gone for piece in m.pieces)
        visible = " ".join(p.text for p in kept if p not in self._drafts and p.part != "system")
        drafts = list(map(Draft.of, self._digests.squeeze(self._removed, results, visible, room)))
        if gone:
            self._note = drafts.pop(0)
        self._drafts |= zip(results, drafts, strict=True)
        if (spare := self._spare()) < 0:
            # Nothing is gained by giving up the values as well.
            self._drafts, self._note = earlier
            self._explain(self._request.max_tokens - spare)
            if self._note.tokens + _CARRIAGE >= sum(message.tokens for message in gone):
                self._removed = Removed()

    def _show_more(self, unseen: Sequence[Piece]) -> None:
        """The model is about to read these results for the first time, so they get what is left."""
        unseen = sorted((r for r in unseen if r in self._drafts), key=lambda result: result.tokens)
        spare = self._spare()
        for done, result in enumerate(unseen):
            before = self._drafts[result].tokens
            room = before + spare // (len(unseen) - done)
            if result.tokens <= room:
                del self._drafts[result]
            elif room >= _LEAST_EXCERPT_TOKENS:
                self._drafts[result] = Draft.of(self._digests.excerpt(result, room))
            spare -= self._drafts.get(result, result).tokens - before

    def _explain(self, least: int) -> None:
        turns = min(self._keep, self._history.turns)
        remedy = "raise max_tokens or lower keep_last_turns" if turns > 1 else "raise max_tokens"
        system = self._report.parts_before["system"]
        text = _UNFIT.format(self._request.max_tokens, least, system, turns, least - system, remedy)
        self._report.fits = False
        self._report.warnings.insert(0, text)

    def _spare(self) -> int:
        used = sum(message.tokens for message in self._history.messages)
        used -= sum(result.tokens - draft.tokens for result, draft in self._drafts.items())
        if gone := self._removed.messages:
            used += self._note.tokens + _CARRIAGE - sum(message.tokens for message in gone)
        return self._room - used

    def _apply(self) -> None:
        seal, report = self._digests.seal, self._report
        for result, draft in self._drafts.items():
            assert result.replace
            result.replace(seal(draft.text, result.text))
            result.tokens = draft.tokens
        gone, report.dropped_turns, steps = self._removed
        if gone:
            self._history.drop(set(gone), seal(self._note.text, transcript(gone)))
        if steps:
            report.warnings.append(_SHED.format(steps))
        report.digested_results, report.to_store = len(self._drafts), self._digests.stored
        report.left_out = bool(gone or self._drafts)

    def _digest_tokens(self, result: Piece) -> int:
        return (self._digests.short(result) or result).tokens
