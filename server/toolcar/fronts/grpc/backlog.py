"""The frames of one stream that came faster than the front can serve them."""

import math
import time
from collections import deque

from toolcar.fronts.grpc.room import Room
from toolcar.v1 import service_pb2 as api

Frame = api.StreamCallsRequest

# A burst may wait for half of the default timeout.
_BURST_SECONDS = 1.5
# What outlasts that is no burst. While it goes on, waiting would only delay the refusals.
_OVERLOAD_SECONDS = 0.1
_FULL_BYTES = 32 * 1024 * 1024


class Backlog:
    def __init__(self) -> None:
        self.room = Room(_FULL_BYTES)
        self.calls = 0
        # Each frame with its size, and the time at which it was read.
        self._frames: deque[tuple[Frame, int, float]] = deque()
        self._shed_at = -math.inf

    def __bool__(self) -> bool:
        return bool(self._frames)

    def add(self, frame: Frame) -> None:
        self._frames.append((frame, size := frame.ByteSize(), time.monotonic()))
        self.room.use(size)
        self.calls += len(frame.calls)

    def pop(self, calls: float, *, before: float = math.inf) -> list[tuple[Frame, float]]:
        """The oldest frames and their times, until they hold this many calls."""
        popped, keep = [], self.calls - calls
        while self._frames and self.calls > keep and self._frames[0][2] < before:
            frame, size, received = self._frames.popleft()
            self.room.use(-size)
            self.calls -= len(frame.calls)
            popped.append((frame, received))
        return popped

    def pop_overdue(self, calls: int) -> list[Frame]:
        """As `pop`, for frames that have waited too long to be worth serving."""
        now = time.monotonic()
        patience = _OVERLOAD_SECONDS if now - self._shed_at < _BURST_SECONDS else _BURST_SECONDS
        if overdue := self.pop(calls, before=now - patience):
            self._shed_at = now
        return [frame for frame, _ in overdue]

    def clear(self) -> None:
        self.pop(math.inf)
