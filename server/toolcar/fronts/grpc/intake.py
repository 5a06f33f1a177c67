"""Reads a stream's frames, and finds out when they come faster than the front can serve them.

Such frames wait in gRPC's buffers, where nothing sees them or counts their time. So now and then
those that are there are read ahead, and timed from then on.
"""

import asyncio
import time
from collections import deque
from typing import Any

import grpc

from toolcar.fronts.grpc.messages import Context

# Half of the default timeout.
_OVERDUE_SECONDS = 1.5
_CALLS_BETWEEN_LOOKS = 2048
# A look holds frames up, so it ends unless they come faster than a call could be served.
_LOOK_SECONDS = 0.002
_LOOK_SECONDS_PER_CALL = 0.000_02
# Other work on the event loop may use up that time this often.
_INTERRUPTIONS = 4
_MAX_BYTES_AHEAD = 32 * 1024 * 1024


class Intake:
    def __init__(self, context: Context) -> None:
        self._context = context
        # Each frame with the time at which it was read.
        self.ahead: deque[tuple[Any, float]] = deque()
        self._bytes_ahead = self._calls = 0
        self._reading: asyncio.Task[Any] | None = None

    async def next(self) -> tuple[Any, bool]:
        """The next frame or EOF, and whether it has waited too long to be worth serving."""
        if self._calls >= _CALLS_BETWEEN_LOOKS:
            known = len(self.ahead)
            await self._look_ahead()
            # Where there was a backlog, more is on its way.
            self._calls = _CALLS_BETWEEN_LOOKS * 3 // 4 if len(self.ahead) > known + 4 else 0
        if self.ahead:
            frame, read_at = self.ahead.popleft()
            self._bytes_ahead -= frame.ByteSize()
            if time.monotonic() - read_at > _OVERDUE_SECONDS:
                return frame, True
        else:
            frame, self._reading = await (self._reading or self._context.read()), None
        if frame is not grpc.aio.EOF:
            self._calls += len(frame.calls)
        return frame, False

    def close(self) -> None:
        self.ahead.clear()
        if self._reading and not self._reading.cancel() and not self._reading.cancelled():
            self._reading.exception()

    async def _look_ahead(self) -> None:
        interruptions, end = 0, time.monotonic() + _LOOK_SECONDS
        while self._bytes_ahead < _MAX_BYTES_AHEAD and (now := time.monotonic()) < end:
            reading = self._reading = self._reading or asyncio.create_task(self._context.read())
            await asyncio.wait([reading], timeout=end - now)
            if time.monotonic() > end + _LOOK_SECONDS and interruptions < _INTERRUPTIONS:
                interruptions, end = interruptions + 1, time.monotonic() + _LOOK_SECONDS
            if not reading.done():
                continue
            # The end of the stream, or its failure, stays in the task until `next` gets there.
            if reading.exception() or (frame := reading.result()) is grpc.aio.EOF:
                return
            self._reading = None
            self.ahead.append((frame, time.monotonic()))
            self._bytes_ahead += frame.ByteSize()
            end += len(frame.calls) * _LOOK_SECONDS_PER_CALL
            end = min(end, time.monotonic() + 2 * _LOOK_SECONDS)
