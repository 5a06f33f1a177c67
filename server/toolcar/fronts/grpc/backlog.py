"""The frames of one stream that came faster than the front can serve them."""

import math
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from toolcar.fronts.grpc.room import Room
from toolcar.v1 import service_pb2 as api

Frame = api.StreamCallsRequest

# A burst may wait for half of the default timeout.
_BURST_SECONDS = 1.5
# What outlasts that is no burst. While it goes on, waiting would only delay the refusals.
_OVERLOAD_SECONDS = 0.1
# A call with less time left would be cut short behind the rest of its frame.
_LEAST_SECONDS_LEFT = 0.03
_FULL_BYTES = 32 * 1024 * 1024


@dataclass(slots=True)
class _Waiting:
    frame: Frame
    size: int
    received: float
    # The earliest among its calls.
    deadline: float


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
        now, size = time.monotonic(), frame.ByteSize()
        deadline = now + min(self._timeouts(frame), default=math.inf)
        self._frames.append(_Waiting(frame, size, now, deadline))
        self.room.use(size)
        self.calls += len(frame.calls)

    def pop(self, calls: float, *, before: float = math.inf) -> list[tuple[Frame, float]]:
        """The oldest frames and their times, until they hold this many calls."""
        popped, keep = [], self.calls - calls
        while self._frames and self.calls > keep and self._frames[0].received < before:
            waiting = self._frames.popleft()
            self.room.use(-waiting.size)
            self.calls -= len(waiting.frame.calls)
            popped.append((waiting.frame, waiting.received))
        return popped

    def pop_overdue(self, calls: int) -> list[Frame]:
        """As `pop`, for frames that have waited too long to be worth serving."""
        now = time.monotonic()
        patience = _OVERLOAD_SECONDS if now - self._shed_at < _BURST_SECONDS else _BURST_SECONDS
        if overdue := self.pop(calls, before=now - patience):
            self._shed_at = now
        return [frame for frame, _ in overdue]

    def pop_expiring(self) -> list[Frame]:
        """Take the calls whose deadlines are near out of their frames, wherever those wait."""
        soon = time.monotonic() + _LEAST_SECONDS_LEFT
        return [self._split(each, soon) for each in self._frames if each.deadline <= soon]

    def clear(self) -> None:
        self.pop(math.inf)

    def _split(self, waiting: _Waiting, soon: float) -> Frame:
        calls, expiring = waiting.frame.calls, Frame()
        waiting.deadline = math.inf
        for position, timeout in reversed(list(enumerate(self._timeouts(waiting.frame)))):
            if (deadline := waiting.received + timeout) <= soon:
                expiring.calls.append(calls.pop(position))
            else:
                waiting.deadline = min(waiting.deadline, deadline)
        self.calls -= len(expiring.calls)
        return expiring
