"""Runs in this process's memory."""

import time

from toolcar.state.store import ENTRY_BYTES


class MemoryTrails:
    """Two generations, of which the older is dropped whole when the younger is full or old.

    Every call of a run comes here. Unlike an LRU list, plain dicts of bytes need no bookkeeping
    for each entry and give the garbage collector nothing to walk.
    """

    def __init__(self, max_bytes: int, ttl: float) -> None:
        self._generation_bytes = max_bytes // 2
        self._ttl = ttl
        self._young: dict[str, bytes] = {}
        self._old: dict[str, bytes] = {}
        self._used = 0
        self._born = time.monotonic()

    async def read(self, key: str) -> bytes:
        return self._young.get(key) or self._old.get(key, b"")

    async def append(self, key: str, entry: bytes, keep: int) -> bytes:
        return self.extend(key, entry, keep)

    def extend(self, key: str, entry: bytes, keep: int) -> bytes:
        """As `append`, for those who cannot await."""
        if self._used > self._generation_bytes:
            self._age()
        if (earlier := self._young.get(key)) is None:
            earlier = self._old.pop(key, b"")
            self._used += ENTRY_BYTES + len(earlier)
        trail = self._young[key] = (earlier + entry)[-keep:]
        self._used += len(trail) - len(earlier)
        return trail

    async def clear(self, *keys: str) -> None:
        for key in keys:
            if key in self._young:
                self._used -= ENTRY_BYTES + len(self._young.pop(key))
            elif key in self._old:
                del self._old[key]

    def sweep(self) -> None:
        """Forget the runs that have been idle for between one and two times the ttl."""
        if time.monotonic() - self._born >= self._ttl:
            self._age()

    def _age(self) -> None:
        self._old, self._young = self._young, {}
        self._used, self._born = 0, time.monotonic()
