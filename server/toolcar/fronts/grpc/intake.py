"""Decides when a stream's frames enter the pipeline: at once, after a wait, or not at all."""

import asyncio
import time
from collections.abc import Callable, Sized

from toolcar.fronts.grpc.backlog import Backlog, Frame
from toolcar.fronts.grpc.outbox import Outbox

# What a client may put in a frame, however low the limit of a batch is set.
FRAME_CALLS = 128
_MOST_SHED_AT_ONCE = 1024
_PAUSE_SECONDS = 0.001
_MOST_PAUSES = 12


class Intake:
    """Keeps the stream read while frames wait. In gRPC's buffers, nothing would time them."""

    def __init__(
        self,
        backlog: Backlog,
        take: Callable[[Frame, float], None],
        shed: Callable[[list[Frame]], None],
        running: Sized,
        outbox: Outbox,
    ) -> None:
        self.backlog = backlog
        self._take = take
        self._shed = shed
        self._running = running
        self._outbox = outbox
        self._catching_up: asyncio.Task[None] | None = None

    async def offer(self, frame: Frame) -> None:
        """Returns when there is room for another frame."""
        # A client fills its frames when flow control holds it back.
        crowded = 2 * len(frame.calls) >= FRAME_CALLS and len(self._running) >= FRAME_CALLS
        if crowded or self.backlog:
            self.backlog.add(frame)
            if self._catching_up is None or self._catching_up.done():
                self._catching_up = asyncio.create_task(self._catch_up())
        else:
            self._take(frame, time.monotonic())
        await self._outbox.room.wait()
        await self.backlog.room.wait()

    async def _catch_up(self) -> None:
        while self.backlog:
            if overdue := self.backlog.pop_overdue(_MOST_SHED_AT_ONCE):
                self._shed(overdue)
                await asyncio.sleep(0)
            else:
                self._shed(self.backlog.pop_expiring())
                for frame, received in self.backlog.pop(FRAME_CALLS):
                    self._take(frame, received)
                await self._pause()
            await self._outbox.room.wait()

    async def _pause(self) -> None:
        """Wait while quick calls are ending, or full frames are coming in."""
        for _ in range(_MOST_PAUSES):
            running, waiting = len(self._running), self.backlog.calls
            await asyncio.sleep(_PAUSE_SECONDS)
            are_ending = FRAME_CALLS < len(self._running) <= running - 8
            if not are_ending and self.backlog.calls < waiting + FRAME_CALLS:
                return
