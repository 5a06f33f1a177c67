"""Runs that replicas share. When the server is slow or down, each replica uses what it saw."""

import asyncio
from collections.abc import Sequence
from functools import partial

from toolcar.state.memory_trails import MemoryTrails
from toolcar.state.settings import StateSettings
from toolcar.state.space import Answer, Space

# Marks a trail that missed a write. With a gap in it, progress could look like a loop.
_GAP = "gap:"


class SharedTrails:
    def __init__(self, shared: Space, own: MemoryTrails, settings: StateSettings) -> None:
        self._shared = shared
        self._own = own
        self._ttl = settings.run_ttl
        self._patience = settings.state_patience
        # While any request is overdue, no call waits for another.
        self._overdue: set[Answer] = set()

    async def read(self, key: str) -> bytes:
        if self._overdue or await self._own.read(_GAP + key):
            return await self._own.read(key)
        trail = await self._briefly(self._shared.peek(key))
        return await self._own.read(key) if trail is None else trail

    async def append(self, key: str, entry: bytes, keep: int) -> bytes:
        own = await self._own.append(key, entry, keep)
        trail = await self._briefly(self._shared.append(key, entry, keep, self._ttl), key)
        return own if not trail or await self._own.read(_GAP + key) else trail

    async def clear(self, *keys: str) -> None:
        await self._own.clear(*keys, *(_GAP + key for key in keys))
        await self._briefly(self._shared.delete(*keys), *keys)

    async def _briefly(self, answer: Answer, *written: str) -> bytes | None:
        """The trail, or None if it does not come soon. The request goes on regardless."""
        answer.add_done_callback(partial(self._answered, written))
        if self._overdue:
            return None
        await asyncio.wait([answer], timeout=self._patience)
        if not answer.done():
            self._overdue.add(answer)
            return None
        return None if answer.exception() else answer.result() or b""

    def _answered(self, written: Sequence[str], answer: Answer) -> None:
        self._overdue.discard(answer)
        if answer.exception():
            for key in written:
                self._own.extend(_GAP + key, b"!", 1)
