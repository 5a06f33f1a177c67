"""The results of one stream that have not been sent yet."""

import time
from bisect import bisect
from collections.abc import Sequence
from itertools import accumulate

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
        self._parts: list[bytes] = []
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
        parts = [frame.SerializeToString()]
        for other in alike:
            result.id, response.call_id = other
            parts.append(frame.SerializeToString())
        self._add(parts)

    def announce_draining(self) -> None:
        self._add([api.StreamCallsResponse(draining=True).SerializeToString()])

    def take(self) -> bytes:
        """A serialized frame, with as many results as fit."""
        count = len(self._parts)
        if self.room.used > _FRAME_BYTES:
            count = max(1, bisect(list(accumulate(map(len, self._parts))), _FRAME_BYTES))
        frame = b"".join(self._parts[:count])
        del self._parts[:count]
        self.room.use(-len(frame))
        self._waiting_since = time.monotonic()
        return frame

    def clear(self) -> None:
        self._parts.clear()
        self.room.use(-self.room.used)

    def _add(self, parts: list[bytes]) -> None:
        if not self._parts:
            self._waiting_since = time.monotonic()
        self._parts += parts
        self.room.use(sum(map(len, parts)))
