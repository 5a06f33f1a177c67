"""One `StreamCalls` rpc: calls go in as they come, and results go out as they finish."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial

import grpc
from google.protobuf.message import DecodeError

from toolcar.core.call import Call, Outcome
from toolcar.core.codes import ErrorCode
from toolcar.core.failure import Failure
from toolcar.fronts.grpc.backlog import Backlog, Frame
from toolcar.fronts.grpc.intake import FRAME_CALLS, Intake
from toolcar.fronts.grpc.messages import Context, Envelope, timeout_of
from toolcar.fronts.grpc.outbox import Ids, Outbox
from toolcar.pipeline.pipeline import Pipeline

# Up to this many calls too many in a frame are refused one by one. More end the stream.
_MOST_EXCESS_CALLS = 1024
# More cancellations than this wait for their frame's turn.
_MOST_UNWANTED = 65_536
# How long a client has to heed `draining` before its calls are refused.
_HEED_SECONDS = 1.0


class CallStream:
    def __init__(self, pipeline: Pipeline, context: Context, envelope: Envelope) -> None:
        self._pipeline = pipeline
        self._context = context
        self._envelope = envelope
        self._frame_calls = max(FRAME_CALLS, pipeline.limits.max_batch)
        self._running: dict[int, Call] = {}
        # The ids that a frame in the backlog cancels. Their calls may be waiting ahead of it.
        self._unwanted: set[int] = set()
        self._outbox = Outbox()
        backlog = Backlog(self._timeouts)
        self._intake = Intake(backlog, self._take, self._shed, self._running, self._outbox)
        # Wakes the writer.
        self._news = asyncio.Event()
        self._timers: list[asyncio.TimerHandle] = []
        self._given_up = self._ended = False
        self._accepting = True
        self._misuse = ""

    async def serve(self) -> None:
        await self._context.send_initial_metadata((("toolcar-stream", "open"),))
        if (valid_for := self._envelope.caller.expires - time.time()) < float("inf"):
            self._after(valid_for - _HEED_SECONDS, self.drain)
        reader = asyncio.create_task(self._read())
        try:
            await self._write()
        finally:
            reader.cancel()
            for timer in self._timers:
                timer.cancel()
            dropped = self._given_up
            self._give_up()
        if dropped:  # Not INVALID_ARGUMENT, from which a client concludes that nothing ran.
            await self._context.abort(grpc.StatusCode.ABORTED, "Unread results were dropped.")
        if self._misuse:
            await self._context.abort(grpc.StatusCode.INVALID_ARGUMENT, self._misuse)

    def drain(self) -> None:
        """Ask the client to move on, and end the stream when its calls are answered."""
        self._outbox.announce_draining()
        self._news.set()
        self._after(_HEED_SECONDS, self._stop_accepting)

    def _after(self, seconds: float, action: Callable[[], None]) -> None:
        self._timers.append(asyncio.get_running_loop().call_later(max(seconds, 0), action))

    def _stop_accepting(self) -> None:
        self._accepting = False
        self._news.set()

    def _give_up(self) -> None:
        """Treat the client as gone."""
        self._given_up, self._accepting = True, False
        self._outbox.clear()
        self._intake.backlog.clear()
        for call in self._running.values():
            call.cancel()

    async def _read(self) -> None:
        try:
            while not self._misuse:
                frame = await self._context.read()
                if frame is grpc.aio.EOF or self._given_up:
                    break
                if len(frame.calls) > self._frame_calls + _MOST_EXCESS_CALLS:
                    self._misuse = f"A frame holds at most {self._frame_calls} calls."
                else:
                    # Now too: by this frame's turn, the calls ahead of it would have started.
                    self._cancel(frame.cancel)
                    await self._intake.offer(frame)
        except DecodeError:
            self._misuse = "A frame is not a valid StreamCallsRequest."
        finally:
            self._ended = True
            self._news.set()

    def _take(self, frame: Frame, received: float) -> None:
        for position, entry in enumerate(frame.calls):
            call = self._envelope.read(entry.request, received)
            if position >= self._frame_calls:
                call.refusal = _overloaded(f"A frame holds at most {self._frame_calls} calls.")
            elif not self._accepting:
                call.refusal = _overloaded("This stream is closing.")
            elif entry.id in self._unwanted:
                call.cancel()
            self._submit(entry.id, call)
        self._retire(frame)

    def _timeouts(self, frame: Frame) -> list[float]:
        of_tool = self._pipeline.catalog.timeout_of
        requests = [entry.request for entry in frame.calls]
        return [min(of_tool(request.name), timeout_of(request)) for request in requests]

    def _shed(self, frames: list[Frame]) -> None:
        """A refusal costs the pipeline as much as a quick call, so one speaks for its tool's."""
        by_tool: defaultdict[str, list[Ids]] = defaultdict(list)
        for frame in frames:
            for entry in frame.calls:
                request = entry.request
                by_tool[request.name].append((entry.id, request.call_id))
            self._retire(frame)
        for name, ((id, call_id), *alike) in by_tool.items():
            call = self._envelope.call(name, "")
            call.call_id, call.count, call.refusal = call_id, 1 + len(alike), _overloaded("")
            call.refusal.log = {"calls": call.count, "hint": "the front is at its capacity"}
            self._submit(id, call, tuple(alike))

    def _cancel(self, ids: Iterable[int]) -> None:
        for id in ids:
            if id in self._running:
                self._running[id].cancel()
            elif len(self._unwanted) < _MOST_UNWANTED:
                self._unwanted.add(id)

    def _retire(self, frame: Frame) -> None:
        """End a frame's turn. A later call may use an id that it cancelled."""
        self._cancel(frame.cancel)
        self._unwanted.difference_update(frame.cancel)
        if not frame.calls:
            self._news.set()  # It may be the last that the writer was waiting for.

    def _submit(self, id: int, call: Call, alike: tuple[Ids, ...] = ()) -> None:
        if id in self._running:
            self._misuse = "A call has the id of one that is not yet answered."
            self._stop_accepting()
        else:
            self._running[id] = call
            self._pipeline.submit(call, partial(self._deliver, id, alike))

    def _deliver(self, id: int, alike: tuple[Ids, ...], outcome: Outcome) -> None:
        call = self._running.pop(id)
        self._news.set()
        if not self._given_up:
            self._outbox.add_result(id, call, outcome, alike)
            if self._outbox.neglected:
                self._give_up()

    def _has_more(self) -> bool:
        is_open = self._accepting and not self._ended
        return bool(is_open or self._intake.backlog or self._running or self._outbox)

    async def _write(self) -> None:
        while self._has_more():
            if self._outbox:
                await self._context.write(self._outbox.take())
            else:
                self._news.clear()
                await self._news.wait()


def _overloaded(message: str) -> Failure:
    return Failure(ErrorCode.OVERLOADED, message)
