"""Starts the workers of one pool, with back-off while they keep dying."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from toolcar.core import log
from toolcar.core.failure import SetupError
from toolcar.executors.python.worker import Worker

_FIRST_PAUSE_SECONDS = 0.1
_LONGEST_PAUSE_SECONDS = 10.0


class Supply:
    def __init__(
        self, start: Callable[[], Awaitable[Worker]], deliver: Callable[[Worker], None]
    ) -> None:
        self._start = start
        self._deliver = deliver
        self._orders: set[asyncio.Task[None]] = set()
        self._pause = 0.0
        self._failed_at = -_LONGEST_PAUSE_SECONDS * 3

    def __len__(self) -> int:
        """How many workers are on their way."""
        return len(self._orders)

    @property
    def failing(self) -> bool:
        return time.monotonic() < self._failed_at + self._pause

    def order(self, count: int) -> None:
        for _ in range(min(count, 1 - len(self)) if self.failing else count):
            self._orders.add(asyncio.create_task(self._fill()))

    def note_failure(self) -> None:
        if self.failing:
            return
        recent = time.monotonic() - self._failed_at < _LONGEST_PAUSE_SECONDS * 3
        self._pause = min(self._pause * 2, _LONGEST_PAUSE_SECONDS) if recent else 0
        self._pause = max(self._pause, _FIRST_PAUSE_SECONDS)
        self._failed_at = time.monotonic()

    def close(self) -> None:
        for order in self._orders:
            order.cancel()

    async def _fill(self) -> None:
        while True:
            await asyncio.sleep(self._failed_at + self._pause - time.monotonic())
            try:
                worker = await self._start()
                break
            except (SetupError, OSError) as error:
                self.note_failure()
                log.error("a worker could not start", reason=str(error), retry_in=self._pause)
        self._orders.discard(asyncio.current_task())
        self._deliver(worker)
