"""State in this process's memory."""

import time
from collections import OrderedDict

from toolcar.state.store import ENTRY_BYTES, no_room


class Memory:
    """Expiring values within a number of bytes, in the order of their last write."""

    def __init__(self, max_bytes: int) -> None:
        self.max_bytes = max_bytes
        self._used = 0
        self._entries: OrderedDict[str, tuple[bytes, float]] = OrderedDict()

    def get(self, key: str) -> bytes | None:
        entry = self._entries.get(key)
        return entry[0] if entry and entry[1] > time.monotonic() else None

    def put(self, key: str, value: bytes, ttl: float) -> None:
        self.delete(key)
        self._entries[key] = value, time.monotonic() + ttl
        self._used += _size(key, value)
        while self._used > self.max_bytes:
            self.delete(next(iter(self._entries)))

    def delete(self, key: str) -> None:
        if entry := self._entries.pop(key, None):
            self._used -= _size(key, entry[0])

    def sweep(self, most: int = 2000) -> None:
        """Free the oldest entries that have expired."""
        for _ in range(most):
            oldest = next(iter(self._entries), None)
            if oldest is None or self.get(oldest) is not None:
                return
            self.delete(oldest)


class MemoryStore:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory

    async def get(self, key: str, *, renew: float | None = None) -> bytes | None:
        value = self._memory.get(key)
        if value is not None and renew is not None:
            self._memory.put(key, value, renew)
        return value

    async def put(self, key: str, value: bytes, ttl: float) -> None:
        if _size(key, value) > self._memory.max_bytes:
            raise no_room("--max-stored-bytes")
        self._memory.put(key, value, ttl)

    async def add(self, key: str, value: bytes, ttl: float) -> bytes | None:
        if (earlier := self._memory.get(key)) is None:
            await self.put(key, value, ttl)
        return earlier

    async def delete(self, key: str) -> None:
        self._memory.delete(key)


class MemoryTrails:
    def __init__(self, memory: Memory, ttl: float) -> None:
        self._memory = memory
        self._ttl = ttl

    async def read(self, key: str) -> bytes:
        return self._memory.get(key) or b""

    async def append(self, key: str, entry: bytes, keep: int) -> bytes:
        trail = ((self._memory.get(key) or b"") + entry)[-keep:]
        self._memory.put(key, trail, self._ttl)
        return trail

    async def clear(self, *keys: str) -> None:
        for key in keys:
            self._memory.delete(key)


def _size(key: str, value: bytes) -> int:
    return len(key) + len(value) + ENTRY_BYTES
