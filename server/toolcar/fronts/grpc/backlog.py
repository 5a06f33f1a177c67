"""The frames of one stream that came faster than the front can serve them."""

import math
import time
from collections import deque
from collections.abc import Callable
from functools import cached_property

from toolcar.fronts.grpc.room import Room
from toolcar.v1 import service_pb2 as api

Frame = api.StreamCallsRequest

# A burst may wait for half of most of its calls' timeouts, and for this long at most.
_BURST_SECONDS = 1.5
# What outlasts that is no burst. While it goes on, waiting would only delay the refusals.
# An answer may be this late, so no call's own deadline needs looking at then.
_OVERLOAD_SECONDS = 0.05
# A call with less time left would be cut short behind the rest of its frame.
_LEAST_SECONDS_LEFT = 0.03
_FULL_BYTES = 32 * 1024 * 1024


class _Waiting:
    def __init__(self, frame: Frame, timeouts: Callable[[Frame], list[float]]) -> None:
        self.frame = frame
        self.size = frame.ByteSize()
        self.received = time.monotonic()
        self._timeouts = timeouts

    @cached_property
    def timeouts(self) -> list[float]:
        return self._timeouts(self.frame)

    @cached_property
    def first_deadline(self) -> float:
        return self.received + min(self.timeouts, default=math.inf)

    def split_off(self, deadline: float) -> Frame:
        """Remove and return the calls that must be answered by then."""
        due = Frame()
        for position in reversed(range(len(self.timeouts))):
            if self.received + self.timeouts[position] <= deadline:
                due.calls.append(self.frame.calls.pop(position))
                del self.timeouts[position]
        del self.first_deadline
        return due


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
        self._frames.append(waiting := _Waiting(frame, self._timeouts))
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
        if overdue := self.pop(calls, self._is_overdue):
            self._shed_at = time.monotonic()
        return [frame for frame, _ in overdue]

    def pop_expiring(self) -> list[Frame]:
        """Take the calls whose deadlines are near out of their frames, wherever those wait."""
        if self._is_overloaded():
            return []
        soon = time.monotonic() + _LEAST_SECONDS_LEFT
        expiring = [each.split_off(soon) for each in self._frames if each.first_deadline <= soon]
        self.calls -= sum(len(frame.calls) for frame in expiring)
        return expiring

    def clear(self) -> None:
        self.pop(math.inf)

    def _is_overloaded(self) -> bool:
        return time.monotonic() - self._shed_at < _BURST_SECONDS

    def _is_overdue(self, waiting: _Waiting) -> bool:
        waited = time.monotonic() - waiting.received
        if self._is_overloaded():
            return waited > _OVERLOAD_SECONDS
        if waited > _BURST_SECONDS:
            return True
        if 2 * waited <= min(waiting.timeouts, default=math.inf):
            return False
        # By most that wait, or one hasty call would have the patient ones behind it refused.
        hasty = sum(timeout < 2 * waited for each in self._frames for timeout in each.timeouts)
        return 2 * hasty > self.calls
