"""The results of one stream that have not been sent yet."""

import time

from toolcar.core.call import Call, Outcome
from toolcar.fronts.grpc.messages import write_response
from toolcar.v1 import service_pb2 as api

# Clients accept 4 MiB by default, so only a single result may make a frame larger.
_FRAME_BYTES = 1024 * 1024
# With this many results unsent the client is not reading, so neither does the sidecar.
_FULL = 1024
_FULL_BYTES = 16 * 1024 * 1024
# The calls that are running add more. A client that leaves this much unread for this long has hung.
_NEGLECTED_BYTES = 128 * 1024 * 1024
_NEGLECTED_SECONDS = 1.0

# The stream's id of a call, and the caller's own.
Ids = tuple[int, str]


class Outbox:
    def __init__(self) -> None:
        # Each result with its size, and with the other calls that get the same answer.
        self.results: list[tuple[int, Call, Outcome, int, tuple[Ids, ...]]] = []
        self._bytes = 0
        self._waiting_since = 0.0

    @property
    def full(self) -> bool:
        return len(self.results) > _FULL or self._bytes > _FULL_BYTES

    def add(self, id: int, call: Call, outcome: Outcome, alike: tuple[Ids, ...]) -> bool:
        """Return whether the client is still taking its results."""
        if not self.results:
            self._waiting_since = time.monotonic()
        size = (len(outcome.content) + len(call.whole_result or b"")) * (1 + len(alike))
        self.results.append((id, call, outcome, size, alike))
        self._bytes += size
        return (
            self._bytes < _NEGLECTED_BYTES
            or time.monotonic() - self._waiting_since < _NEGLECTED_SECONDS
        )

    def fill(self, frame: api.StreamCallsResponse) -> None:
        """Move as many results as fit into a frame."""
        count = total = 0
        for id, call, outcome, size, alike in self.results:
            if total and total + size > _FRAME_BYTES:
                break
            count, total = count + 1, total + size
            response = frame.results.add(id=id).response
            write_response(response, call, outcome)
            for other, call_id in alike:
                (copy := frame.results.add(id=other).response).CopyFrom(response)
                copy.call_id = call_id
        del self.results[:count]
        self._bytes -= total
        self._waiting_since = time.monotonic()
