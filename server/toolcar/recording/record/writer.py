"""Has batches of notes redacted in a side process, and written to the journal, in order."""

import asyncio
import contextlib
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

from toolcar.core import log, redaction
from toolcar.core.call import Call, Offload
from toolcar.core.failure import Failure
from toolcar.recording.record.journal import Journal
from toolcar.recording.record.notes import (
    Introduction,
    Subject,
    calls_in,
    subjects_in,
    write_lines,
)

_FLUSH_SECONDS = 0.1
_REDACTING_SECONDS = 30
_CLOSING_SECONDS = 20


@dataclass
class Batch:
    # Writes the header of the load of the folder that begins with this batch. It blocks.
    begin: Callable[[], None] | None = None
    notes: list[Any] = field(default_factory=list)
    weight: int = 0


class Writer:
    def __init__(self, journal: Journal, offload: Offload) -> None:
        # Never empty. New notes go into the last.
        self.batches = deque([Batch()])
        self.introductions: WeakKeyDictionary[Subject, Introduction] = WeakKeyDictionary()
        # Calls that the journal has yet to count.
        self.dropped = 0
        self._journal = journal
        self._offload = offload
        self._closing = asyncio.Event()
        self._give_up = float("inf")
        # A thread of its own, so that a hung disk holds up nothing else.
        self._disk = ThreadPoolExecutor(1, "recording")
        self._writing = asyncio.create_task(self._write_until_closed())

    async def close(self) -> None:
        self._give_up = time.monotonic() + _CLOSING_SECONDS
        self._closing.set()
        await self._writing
        await self._on_disk(self._journal.close)
        self._disk.shutdown()

    async def _write_until_closed(self) -> None:
        while True:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._closing.wait(), _FLUSH_SECONDS)
            closing = self._closing.is_set()
            for _ in range(len(self.batches)):
                batch = self.batches.popleft()
                if not self.batches:
                    self.batches.append(Batch())
                await self._write(batch)
            if closing:
                return

    async def _write(self, batch: Batch) -> None:
        if batch.begin:
            await self._on_disk(batch.begin)
        lines = await self._redact(batch.notes) if batch.notes else b""
        if lines or self.dropped:
            dropped, self.dropped = self.dropped, 0
            await self._on_disk(self._journal.write, lines, dropped)

    async def _on_disk(self, action: Callable[..., None], *arguments: Any) -> None:
        await asyncio.wrap_future(self._disk.submit(action, *arguments))

    async def _redact(self, notes: list[Any]) -> bytes:
        deadline = min(time.monotonic() + _REDACTING_SECONDS, self._give_up)

        async def send(introductions: dict[int, Introduction]) -> bytes | None:
            stand_in = Call("", "", deadline=deadline, hurried=True)
            clock_offset = time.time() - time.monotonic()
            return await self._offload(stand_in, write_lines, notes, clock_offset, introductions)

        try:
            lines = await send({})
            if lines is None:
                lines = await send({s.number: self.introductions[s] for s in subjects_in(notes)})
            return lines or b""
        except Exception as error:
            self.dropped += (calls := calls_in(notes))
            why = {"code": error.code.name} if isinstance(error, Failure) else {}
            log.warning("recording drops calls", calls=calls, **why or redaction.describe(error))
            return b""
