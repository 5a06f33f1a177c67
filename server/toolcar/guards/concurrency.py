"""Keeps a tool within its `max_concurrency`. The queue is bounded by `--max-pending`."""

import asyncio
import time
from collections import OrderedDict, defaultdict
from collections.abc import Awaitable
from dataclasses import dataclass, field

from toolcar.core.call import Call, Proceed
from toolcar.core.codes import ErrorCode
from toolcar.core.failure import Failure


@dataclass(slots=True)
class Gate:
    limit: int = 0
    running: set[Call] = field(default_factory=set)
    queue: OrderedDict[Call, asyncio.Future[None]] = field(default_factory=OrderedDict)
    typical_seconds: float = 0.0

    def admit(self) -> None:
        """Give the free places to those who have waited longest."""
        while self.queue and len(self.running) < self.limit:
            call, turn = self.queue.popitem(last=False)
            if turn.done():
                continue
            # Better refused than started and cut short, which leaves its effect unknown.
            waited = time.monotonic() - call.received
            if call.remaining <= min(waited, 1.5 * self.typical_seconds):
                hint = f"raise `max_concurrency` or `timeout` in [tools.{call.tool.name}]"
                turn.set_exception(Failure(ErrorCode.OVERLOADED, log={"hint": hint}))
            else:
                self.running.add(call)
                turn.set_result(None)

    def note(self, seconds: float) -> None:
        """A moving average, which starts at the first value."""
        weight = 0.25 if self.typical_seconds else 1
        self.typical_seconds += weight * (seconds - self.typical_seconds)


class Concurrency:
    def __init__(self) -> None:
        # By name, so that the calls from before a reload still count.
        self._gates: defaultdict[str, Gate] = defaultdict(Gate)

    def __call__(self, call: Call, proceed: Proceed) -> Awaitable[bytes]:
        limit = call.tool.settings.max_concurrency
        return proceed(call) if limit is None else self._in_turn(call, proceed, limit)

    async def _in_turn(self, call: Call, proceed: Proceed, limit: int) -> bytes:
        gate = self._gates[call.tool.name]
        gate.limit = limit
        try:
            if gate.queue or len(gate.running) >= limit:
                turn = gate.queue[call] = asyncio.get_running_loop().create_future()
                await call.wait(turn)
            gate.running.add(call)
            result = await proceed(call)
            if call.started is not None:
                gate.note(time.monotonic() - call.started)
            return result
        finally:
            gate.queue.pop(call, None)
            gate.running.discard(call)
            gate.admit()
