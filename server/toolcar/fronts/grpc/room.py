"""Counts the bytes in a queue, so that its producer can wait while it is full."""

import asyncio


class Room:
    def __init__(self, size: int) -> None:
        self.used = 0
        self._size = size
        self._freed = asyncio.Event()

    def use(self, size: int) -> None:
        """A negative size gives room back."""
        self.used += size
        if size < 0:
            self._freed.set()

    async def wait(self) -> None:
        while self.used > self._size:
            self._freed.clear()
            await self._freed.wait()
