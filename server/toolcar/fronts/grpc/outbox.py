"""The results of one stream that have not been sent yet."""

import time
from collections import deque
from collections.abc import Sequence

from toolcar.core.call import Call, Outcome
from toolcar.fronts.grpc.messages import write_response
from toolcar.fronts.grpc.room import Room
from toolcar.v1 import service_pb2 as api

# Clients accept 4 MiB by default, so only a single result may make a frame larger.
_FRAME_BYTES = 1024 * 1024
# With this much unsent the client is not reading, so neither does the sidecar.
_FULL_BYTES = 4 * 1024 * 1024
# The calls that are running add more. A client that leaves this much unread for this long has hung.
_NEGLECTED_BYTES = 128 * 1024 * 1024
_NEGLECTED_SECONDS = 1.0

# The stream's id of a call, and the caller's own.
Ids = tuple[int, str]


class Outbox:
    def __init__(self) -> None:
        self.room = Room(_FULL_BYTES)
        # Each is a serialized frame. Protobuf reads several, joined, as one with all their results.
        self._parts: deque[bytes] = deque()
        self._waiting_since = 0.0

    def __bool__(self) -> bool:
        return bool(self._parts)

    @property
    def neglected(self) -> bool:
        return (
            self.room.used > _NEGLECTED_BYTES
            and time.monotonic() - self._waiting_since > _NEGLECTED_SECONDS
        )

    def add_result(self, id: int, call: Call, outcome: Outcome, alike: Sequence[Ids]) -> None:
        """The calls in `alike` get the same answer."""
        frame = api.StreamCallsResponse()
        result = frame.results.add(id=id)
        write_response(response := result.response, call, outcome)
        self._add(frame.SerializeToString())
        for other in alike:
            result.id, response.call_id = other
            self._add(frame.SerializeToString())

    def announce_draining(self) -> None:
        self._add(api.StreamCallsResponse(draining=True).SerializeToString())

    def take(self) -> bytes:
        """A serialized frame, with as many results as fit."""
        parts = [self._parts.popleft()]
        size = len(parts[0])
        while self._parts and size + len(self._parts[0]) <= _FRAME_BYTES:
            parts.append(self._parts.popleft())
            size += len(parts[-1])
        self.room.use(-size)
        self._waiting_since = time.monotonic()
        return b"".join(parts)

    def clear(self) -> None:
        self._parts.clear()
        self.room.use(-self.room.used)

    def _add(self, part: bytes) -> None:
        if not self._parts:
            self._waiting_since = time.monotonic()
        self._parts.append(part)
        self.room.use(len(part))
