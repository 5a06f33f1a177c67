"""The frames of one stream that came faster than the front can serve them."""

import math
import time
from collections import deque
from collections.abc import Callable

from toolcar.fronts.grpc.room import Room
from toolcar.v1 import service_pb2 as api

Frame = api.StreamCallsRequest

# A burst may wait for half of its timeout, and for this long at most.
_BURST_SECONDS = 1.5
# What outlasts that is no burst. While it goes on, waiting would only delay the refusals.
_OVERLOAD_SECONDS = 0.1
# A call with less time left would be cut short behind the rest of its frame.
_LEAST_SECONDS_LEFT = 0.03
_FULL_BYTES = 32 * 1024 * 1024


class _Waiting:
    def __init__(self, frame: Frame, timeouts: list[float]) -> None:
        self.frame = frame
        self.size = frame.ByteSize()
        self.received = time.monotonic()
        self._note(timeouts)

    def split_off(self, deadline: float) -> Frame:
        """Remove and return the calls that must be answered by then."""
        due, timeouts = Frame(), self._timeouts
        for position in reversed(range(len(timeouts))):
            if self.received + timeouts[position] <= deadline:
                due.calls.append(self.frame.calls.pop(position))
                del timeouts[position]
        self._note(timeouts)
        return due

    def _note(self, timeouts: list[float]) -> None:
        self._timeouts = timeouts
        self.first_deadline = self.received + min(timeouts, default=math.inf)
        self.patience = max(timeouts, default=math.inf) / 2


class Backlog:
    def __init__(self, timeouts: Callable[[Frame], list[float]]) -> None:
        """`timeouts` gives the seconds that each call of a frame may take."""
        self.room = Room(_FULL_BYTES)
        self.calls = 0
        self._timeouts = timeouts
        self._frames: deque[_Waiting] = deque()
        self._shed_at = -math.inf

    def __bool__(self) -> bool:
        return bool(self._frames)

    def add(self, frame: Frame) -> None:
        self._frames.append(waiting := _Waiting(frame, self._timeouts(frame)))
        self.room.use(waiting.size)
        self.calls += len(frame.calls)

    def pop(
        self, calls: float, wanted: Callable[[_Waiting], bool] = bool
    ) -> list[tuple[Frame, float]]:
        """The oldest frames and their times, until they hold this many calls."""
        popped, keep = [], self.calls - calls
        while self._frames and self.calls > keep and wanted(self._frames[0]):
            waiting = self._frames.popleft()
            self.room.use(-waiting.size)
            self.calls -= len(waiting.frame.calls)
            popped.append((waiting.frame, waiting.received))
        return popped

    def pop_overdue(self, calls: int) -> list[Frame]:
        """As `pop`, for frames that have waited too long to be worth serving."""
        now = time.monotonic()
        patience = _OVERLOAD_SECONDS if now - self._shed_at < _BURST_SECONDS else _BURST_SECONDS
        if overdue := self.pop(calls, lambda w: now - w.received > min(patience, w.patience)):
            self._shed_at = now
        return [frame for frame, _ in overdue]

    def pop_expiring(self) -> list[Frame]:
        """Take the calls whose deadlines are near out of their frames, wherever those wait."""
        soon = time.monotonic() + _LEAST_SECONDS_LEFT
        expiring = [each.split_off(soon) for each in self._frames if each.first_deadline <= soon]
        self.calls -= sum(len(frame.calls) for frame in expiring)
        return expiring

    def clear(self) -> None:
        self.pop(math.inf)
