"""One `StreamCalls` rpc: calls go in as they come, and results go out as they finish."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial

import grpc
from google.protobuf.message import DecodeError

from toolcar.core.call import Call, Outcome
from toolcar.core.codes import ErrorCode
from toolcar.core.failure import Failure
from toolcar.fronts.grpc.intake import Intake
from toolcar.fronts.grpc.messages import Context, Envelope
from toolcar.fronts.grpc.outbox import Ids, Outbox
from toolcar.pipeline.pipeline import Pipeline
from toolcar.v1 import service_pb2 as api

# What a client may count on, however low the limit of a batch is set.
_FRAME_CALLS = 128
# Up to this many calls too many in a frame are refused one by one. More end the stream.
_MOST_EXCESS_CALLS = 1024
# How long a client has to heed `draining` before its calls are refused.
_HEED_SECONDS = 1.0


class CallStream:
    def __init__(self, pipeline: Pipeline, context: Context, envelope: Envelope) -> None:
        self._pipeline = pipeline
        self._context = context
        self._envelope = envelope
        self._intake = Intake(context)
        self._running: dict[int, Call] = {}
        self._outbox = Outbox()
        self._news = asyncio.Event()
        self._sent = asyncio.Event()
        self._timers: list[asyncio.TimerHandle] = []
        self._announce_drain = self._given_up = False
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
        self._announce_drain = True
        self._news.set()
        self._after(_HEED_SECONDS, self._stop_accepting)

    def _after(self, seconds: float, action: Callable[[], None]) -> None:
        self._timers.append(asyncio.get_running_loop().call_later(max(seconds, 0), action))

    def _stop_accepting(self) -> None:
        self._accepting = False
        self._news.set()

    def _give_up(self) -> None:
        """Treat the client as gone."""
        self._given_up, self._accepting, self._outbox = True, False, Outbox()
        self._intake.ahead.clear()
        for call in self._running.values():
            call.cancel()

    async def _read(self) -> None:
        try:
            while not self._misuse:
                frame, overdue = await self._intake.next()
                if frame is grpc.aio.EOF or self._given_up:
                    break
                self._take(frame, overdue)
                if self._intake.ahead:
                    await (asyncio.sleep(0) if overdue else self._let_quick_calls_end())
                while self._outbox.full:
                    self._sent.clear()
                    await self._sent.wait()
        except DecodeError:
            self._misuse = "A frame is not a valid StreamCallsRequest."
        finally:
            self._intake.close()
            self._stop_accepting()

    async def _let_quick_calls_end(self) -> None:
        """Frames that were read ahead are always ready, and would fill the tools' queues."""
        await asyncio.sleep(0)
        while (running := len(self._running)) > 2 * _FRAME_CALLS:
            await asyncio.sleep(0.002)
            if len(self._running) > running - 8:
                break

    def _take(self, frame: api.StreamCallsRequest, overdue: bool) -> None:
        limit = max(_FRAME_CALLS, self._pipeline.limits.max_batch)
        if len(frame.calls) > limit + _MOST_EXCESS_CALLS:
            self._misuse = f"A frame holds at most {limit} calls."
            return
        if overdue or (self._intake.ahead and not self._accepting):
            self._shed(frame)
        else:
            for position, entry in enumerate(frame.calls):
                call = self._envelope.read(entry.request)
                if position >= limit:
                    call.refusal = _overloaded(f"A frame holds at most {limit} calls.")
                elif not self._accepting:
                    call.refusal = _overloaded("This stream is closing.")
                if not self._submit(entry.id, call):
                    return
        for id in frame.cancel:
            if id in self._running:
                self._running[id].cancel()
        if not frame.calls:
            self._news.set()  # It may be the last that the writer was waiting for.

    def _shed(self, frame: api.StreamCallsRequest) -> None:
        """A refusal costs the pipeline as much as a quick call, so one speaks for its tool's."""
        by_tool: defaultdict[str, list[Ids]] = defaultdict(list)
        for entry in frame.calls:
            request = entry.request
            by_tool[request.name].append((entry.id, request.call_id))
        for name, ((id, call_id), *alike) in by_tool.items():
            call = self._envelope.call(name, "{}")
            call.call_id, call.refusal = call_id, _overloaded("")
            call.refusal.log = {"calls": 1 + len(alike), "hint": "the front is at its capacity"}
            self._submit(id, call, tuple(alike))

    def _submit(self, id: int, call: Call, alike: tuple[Ids, ...] = ()) -> bool:
        if id in self._running:
            self._misuse = "A call has the id of one that is not yet answered."
            return False
        self._running[id] = call
        self._pipeline.submit(call, partial(self._deliver, id, alike))
        return True

    def _deliver(self, id: int, alike: tuple[Ids, ...], outcome: Outcome) -> None:
        call = self._running.pop(id)
        self._news.set()
        if not self._given_up and not self._outbox.add(id, call, outcome, alike):
            self._give_up()

    async def _write(self) -> None:
        while self._accepting or self._running or self._outbox.results or self._intake.ahead:
            if not self._outbox.results and not self._announce_drain:
                self._news.clear()
                await self._news.wait()
                continue
            frame = api.StreamCallsResponse(draining=self._announce_drain)
            self._announce_drain = False
            self._outbox.fill(frame)
            await self._context.write(frame)
            self._sent.set()


def _overloaded(message: str) -> Failure:
    return Failure(ErrorCode.OVERLOADED, message)
