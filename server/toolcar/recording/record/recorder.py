"""Notes each call's end. Redacting and writing come later, in batches, off the event loop."""

import itertools
import os
import time
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from toolcar.core.call import Call, Offload, Proceed
from toolcar.core.codes import ErrorCode
from toolcar.core.failure import Failure
from toolcar.core.settings import MIB
from toolcar.core.tool import ReadOptions, Tool
from toolcar.reading.lenient import CUT_OFF
from toolcar.recording.format import Unread, encode_lines
from toolcar.recording.headers import make_header
from toolcar.recording.opening import Recorder
from toolcar.recording.outcomes import SAMPLE_BYTES, Ending, sample
from toolcar.recording.record.journal import Journal
from toolcar.recording.record.notes import Subject
from toolcar.recording.record.writer import Batch, Writer

# The buffers of a heavier batch would be mapped anew each time, at a page fault for each 4 KiB.
_BATCH_BYTES = 256 * 1024
_NOTE_BYTES = 400
_VIOLATION_BYTES = 1000
_MOST_WAITING_BYTES = 32 * MIB


class LiveRecorder(Recorder):
    def __init__(self, journal: Journal, limits: Mapping[str, Any], offload: Offload) -> None:
        self.observers = [self._observe]
        self._journal = journal
        self._limits = limits
        self._writer = Writer(journal, offload)
        self._batches = self._writer.batches
        # The key exists only in memory, so nobody can try guesses against the file.
        self._key, self._id = os.urandom(32), os.urandom(8).hex()
        self._subjects: dict[Tool, Subject] = {}
        # Those of them that have no hidden field.
        self._simple: dict[Tool, Subject] = {}
        self._numbers = itertools.count()
        self._begun = False

    def use(self, tools: Sequence[Tool]) -> None:
        self._subjects, self._simple = {}, {}
        if self._begun:
            self._batches.append(Batch(partial(self._begin, tools)))
        else:  # No call can be waiting yet, and the file opens however soon the sidecar is killed.
            self._begin(tools)
            self._begun = True

    async def close(self) -> None:
        await self._writer.close()

    async def _observe(self, call: Call, proceed: Proceed) -> bytes:
        try:
            result = await proceed(call)
        except Failure as failure:
            self._note(call, None, failure)
            raise
        batch, subject = self._batches[-1], self._simple.get(call.tool)
        weight = batch.weight + _NOTE_BYTES + len(call.arguments) + len(result)
        if (
            subject
            and weight < _BATCH_BYTES
            and len(result) <= SAMPLE_BYTES
            and not (call.repairs or call.whole_result or type(call.arguments) is bytes)
        ):  # Nearly every call: what `_note` would write, in half the time.
            batch.weight = weight
            batch.notes += (
                subject, call.arguments, None, True, (), None,
                call.received, call.started, time.monotonic(), result, None,
            )  # fmt: skip
        else:
            self._note(call, result, None)
        return result

    def _note(self, call: Call, result: bytes | None, failure: Failure | None) -> None:
        batch = self._batches[-1]
        if batch.weight > _BATCH_BYTES:
            if sum(each.weight for each in self._batches) > _MOST_WAITING_BYTES:
                self._writer.dropped += call.count
                return
            self._batches.append(batch := Batch())
        subject = hidden = ending = shown = whole = None
        arguments: str | bytes | Unread = call.arguments
        weight = _NOTE_BYTES + len(call.arguments)
        if failure:
            ending = Ending.of(call, failure)
            weight += _VIOLATION_BYTES * len(ending.violations)
            if kind := _why_unread(call, failure):
                arguments, weight = Unread(kind, len(call.arguments)), 2 * _NOTE_BYTES
        elif result and type(arguments) is str:  # No model reads a typed rpc's response.
            shown = sample(result)
            whole = sample(call.whole_result) if call.whole_result else None
            weight += min(len(result), SAMPLE_BYTES) + (SAMPLE_BYTES if whole else 0)
        if call.resolved:
            subject = self._subjects.get(call.tool) or self._introduce(call.tool)
            if sources := call.tool.contract.hidden:
                hidden = {name: call.look_up(source) for name, source in sources.items()}
                weight += sum(len(value) for value in hidden.values() if type(value) is str)
        valid, ended = call.valid_arguments is not None, time.monotonic()
        batch.weight += weight + _NOTE_BYTES * len(call.repairs)
        batch.notes += (
            subject, arguments, hidden, valid, call.repairs, ending,
            call.received, call.started, ended, shown, whole,
        )  # fmt: skip

    def _introduce(self, tool: Tool) -> Subject:
        repeatable = tool.settings.idempotency_level != "IDEMPOTENCY_UNKNOWN"
        options = ReadOptions(self._limits["repair"], repeatable, self._limits["max_depth"])
        subject = self._subjects[tool] = Subject(tool.name, next(self._numbers))
        self._writer.introductions[subject] = tool.contract, options, self._key
        if not tool.contract.hidden:
            self._simple[tool] = subject
        return subject

    def _begin(self, tools: Sequence[Tool]) -> None:
        self._journal.begin(encode_lines([make_header("live", self._id, tools, self._limits)]))


def _why_unread(call: Call, failure: Failure) -> str:
    """Nothing, if the arguments of this failed call can be given stand-ins."""
    if call.valid_arguments is not None:
        return ""
    if not call.resolved:
        return "no_tool"
    if failure.code is ErrorCode.ARGUMENTS_TOO_LARGE:
        return "too_large"
    if call.refusal:
        return "refused"
    if failure.code is ErrorCode.INVALID_JSON:
        return "cut_off" if failure.message == CUT_OFF else "not_json"
    # Rules that took too long for the call would take too long for the recording too.
    return "unchecked" if call.tool.contract.costly and not failure.violations else ""
