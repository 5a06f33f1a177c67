"""Runs that replicas share. When the server is slow or down, each replica uses what it saw."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Coroutine, Sequence
from typing import TYPE_CHECKING, Any

from toolcar.state.settings import StateSettings
from toolcar.state.store import StoreUnavailable, Trails

if TYPE_CHECKING:
    from toolcar.state.shared import Space

_MAX_UNANSWERED = 1024
# Marks a trail that missed a write. With a gap in it, progress could look like a loop.
_GAP = "gap:"


class SharedTrails:
    def __init__(self, shared: Space, own: Trails, settings: StateSettings) -> None:
        self._shared = shared
        self._own = own
        self._ttl = settings.run_ttl
        self._patience = settings.state_patience
        self._unanswered: set[asyncio.Task[bytes | None]] = set()
        # While any request is overdue, no call waits for another.
        self._overdue: set[asyncio.Task[bytes | None]] = set()

    async def read(self, key: str) -> bytes:
        if self._overdue or await self._own.read(_GAP + key):
            return await self._own.read(key)
        trail = await self._briefly(self._shared.get(key))
        return await self._own.read(key) if trail is None else trail

    async def append(self, key: str, entry: bytes, keep: int) -> bytes:
        own = await self._own.append(key, entry, keep)
        trail = await self._briefly(self._shared.append(key, entry, keep, self._ttl), key)
        return own if not trail or await self._own.read(_GAP + key) else trail

    async def clear(self, *keys: str) -> None:
        await self._own.clear(*keys, *(_GAP + key for key in keys))
        await self._briefly(self._shared.delete(*keys), *keys)

    async def aclose(self) -> None:
        for task in self._unanswered:
            task.cancel()

    async def _briefly(
        self, request: Coroutine[Any, Any, bytes | None], *written: str
    ) -> bytes | None:
        """The answer, or None if it does not come soon. The request goes on regardless."""
        if len(self._unanswered) >= _MAX_UNANSWERED:
            request.close()
            await self._mark_gaps(written)
            return None
        task = asyncio.create_task(self._send(request, written))
        self._unanswered.add(task)
        task.add_done_callback(self._unanswered.discard)
        if not self._overdue:
            await asyncio.wait([task], timeout=self._patience)
            if task.done():
                return task.result()
            self._overdue.add(task)
            task.add_done_callback(self._overdue.discard)
        return None

    async def _send(self, request: Awaitable[bytes | None], written: Sequence[str]) -> bytes | None:
        try:
            return await request or b""
        except StoreUnavailable:
            await self._mark_gaps(written)
            return None

    async def _mark_gaps(self, keys: Sequence[str]) -> None:
        for key in keys:
            await self._own.append(_GAP + key, b"!", 1)
