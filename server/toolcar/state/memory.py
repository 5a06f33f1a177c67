"""Stored results in this process's memory."""

import time
from collections import OrderedDict

from toolcar.state.store import ENTRY_BYTES, no_room

_MOST_SWEPT_AT_ONCE = 2000


class MemoryStore:
    """Expiring values within a number of bytes, in the order of their last write or renewal."""

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._used = 0
        self._entries: OrderedDict[str, tuple[bytes, float]] = OrderedDict()

    async def get(self, key: str, *, renew: float | None = None) -> bytes | None:
        value = self._live(key)
        if value is not None and renew is not None:
            await self.put(key, value, renew)
        return value

    async def put(self, key: str, value: bytes, ttl: float) -> None:
        if _size(key, value) > self._max_bytes:
            raise no_room("--max-stored-bytes")
        self._drop(key)
        self._entries[key] = value, time.monotonic() + ttl
        self._used += _size(key, value)
        while self._used > self._max_bytes:
            self._drop(next(iter(self._entries)))

    def sweep(self) -> None:
        """Free the oldest entries that have expired."""
        for _ in range(_MOST_SWEPT_AT_ONCE):
            oldest = next(iter(self._entries), None)
            if oldest is None or self._live(oldest) is not None:
                return
            self._drop(oldest)

    def _live(self, key: str) -> bytes | None:
        entry = self._entries.get(key)
        return entry[0] if entry and entry[1] > time.monotonic() else None

    def _drop(self, key: str) -> None:
        if entry := self._entries.pop(key, None):
            self._used -= _size(key, entry[0])


def _size(key: str, value: bytes) -> int:
    return len(key) + len(value) + ENTRY_BYTES
