"""Notes each call's end. Redacting and writing come later, in batches, off the event loop."""

import asyncio
import contextlib
import itertools
import os
import time
from collections import deque
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

from toolcar.core import log, redaction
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
from toolcar.recording.record.notes import (
    NOTE_FIELDS,
    Introduction,
    Subject,
    subjects_in,
    write_lines,
)

_FLUSH_SECONDS = 0.1
# The buffers of a heavier batch would be mapped anew each time, at a page fault for each 4 KiB.
_BATCH_BYTES = 256 * 1024
_NOTE_BYTES = 400
_VIOLATION_BYTES = 1000
_MOST_WAITING_BYTES = 32 * MIB
_REDACTING_SECONDS = 30
_CLOSING_SECONDS = 20


@dataclass
class _Batch:
    # The load of the folder that begins with this batch.
    tools: Sequence[Tool] | None = None
    notes: list[Any] = field(default_factory=list)
    weight: int = 0


class LiveRecorder(Recorder):
    def __init__(self, journal: Journal, limits: Mapping[str, Any], offload: Offload) -> None:
        self.observers = [self._observe]
        self._journal = journal
        self._limits = limits
        self._offload = offload
        # The key exists only in memory, so nobody can try guesses against the file.
        self._key, self._id = os.urandom(32), os.urandom(8).hex()
        self._subjects: dict[Tool, Subject] = {}
        # Those of them that have no hidden field.
        self._simple: dict[Tool, Subject] = {}
        self._introductions: WeakKeyDictionary[Subject, Introduction] = WeakKeyDictionary()
        self._numbers = itertools.count()
        self._batches = deque([_Batch()])
        self._dropped = 0
        self._begun = False
        self._closing = asyncio.Event()
        self._give_up = float("inf")
        # A thread of its own, so that a hung disk holds up nothing else.
        self._disk = ThreadPoolExecutor(1, "recording")
        self._writer = asyncio.create_task(self._write_until_closed())

    def use(self, tools: Sequence[Tool]) -> None:
        self._subjects, self._simple = {}, {}
        if self._begun:
            self._batches.append(_Batch(tools))
        else:  # No call can be waiting yet, and the file opens however soon the sidecar is killed.
            self._begin(tools)
            self._begun = True

    async def close(self) -> None:
        self._give_up = time.monotonic() + _CLOSING_SECONDS
        self._closing.set()
        await self._writer
        await asyncio.wrap_future(self._disk.submit(self._journal.close))
        self._disk.shutdown()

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
                self._dropped += 1
                return
            self._batches.append(batch := _Batch())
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
        self._introductions[subject] = tool.contract, options, self._key
        if not tool.contract.hidden:
            self._simple[tool] = subject
        return subject

    def _begin(self, tools: Sequence[Tool]) -> None:
        self._journal.begin(encode_lines([make_header("live", self._id, tools, self._limits)]))

    async def _write_until_closed(self) -> None:
        while True:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._closing.wait(), _FLUSH_SECONDS)
            closing = self._closing.is_set()
            for _ in range(len(self._batches)):
                batch = self._batches.popleft()
                if not self._batches:
                    self._batches.append(_Batch())
                await self._write(batch)
            if closing:
                return

    async def _write(self, batch: _Batch) -> None:
        if batch.tools is not None:
            await asyncio.wrap_future(self._disk.submit(self._begin, batch.tools))
        lines = await self._redact(batch.notes) if batch.notes else b""
        if lines or self._dropped:
            dropped, self._dropped = self._dropped, 0
            await asyncio.wrap_future(self._disk.submit(self._journal.write, lines, dropped))

    async def _redact(self, notes: list[Any]) -> bytes:
        deadline = min(time.monotonic() + _REDACTING_SECONDS, self._give_up)

        async def send(introductions: dict[int, Introduction]) -> bytes | None:
            job, offset = (
                Call("", "", deadline=deadline, hurried=True),
                time.time() - time.monotonic(),
            )
            return await self._offload(job, write_lines, notes, offset, introductions)

        try:
            lines = await send({})
            if lines is None:
                lines = await send({s.number: self._introductions[s] for s in subjects_in(notes)})
            return lines or b""
        except Exception as error:
            self._dropped += len(notes) // NOTE_FIELDS
            why = {"code": error.code.name} if isinstance(error, Failure) else {}
            log.warning(
                "recording drops calls",
                calls=len(notes) // NOTE_FIELDS,
                **why or redaction.describe(error),
            )
            return b""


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
