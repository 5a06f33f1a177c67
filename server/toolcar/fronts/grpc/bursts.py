"""Lets unary calls that are queued in gRPC go through the pipeline together.

gRPC hands them over one at a time. Run like that, each pays for cold caches and for its own
switch to a worker and back, which together cost several times what the call does.
"""

import asyncio
from functools import partial

from toolcar.core.call import Call, Outcome
from toolcar.pipeline.pipeline import Pipeline

_MOST_HELD = 16
# Turns of the event loop, of microseconds each, in which gRPC accepts an rpc that is waiting.
_TURNS_TO_ACCEPT = 6
# An rpc that was accepted may never send its request.
_LONGEST_HOLD_SECONDS = 0.008


class Bursts:
    """Holds a call only while another rpc has been accepted and is about to follow it."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._loop = asyncio.get_running_loop()
        self._expected = 0
        self._held: list[tuple[Call, asyncio.Future[Outcome]]] = []
        self._timer: asyncio.TimerHandle | None = None

    def expect(self) -> None:
        self._expected += 1

    async def run(self, call: Call) -> Outcome:
        self._expected = max(0, self._expected - 1)
        answer: asyncio.Future[Outcome] = self._loop.create_future()
        self._held.append((call, answer))
        self._loop.call_soon(self._decide, _TURNS_TO_ACCEPT)
        try:
            return await answer
        except asyncio.CancelledError:
            call.cancel()
            raise

    def _decide(self, turns: int) -> None:
        if self._held and not self._expected and turns:
            self._loop.call_soon(self._decide, turns - 1)
        elif not self._expected or len(self._held) >= _MOST_HELD:
            self._release()
        elif self._held and self._timer is None:
            self._timer = self._loop.call_later(_LONGEST_HOLD_SECONDS, self._give_up)

    def _give_up(self) -> None:
        self._expected = 0
        self._release()

    def _release(self) -> None:
        if self._timer:
            self._timer.cancel()
        held, self._held, self._timer = self._held, [], None
        for call, answer in held:
            self._pipeline.submit(call, partial(_deliver, answer))


def _deliver(answer: asyncio.Future[Outcome], outcome: Outcome) -> None:
    if not answer.done():
        answer.set_result(outcome)
