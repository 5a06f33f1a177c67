"""One `StreamCalls` rpc: calls go in as they come, and results go out as they finish."""

import asyncio
import time
from collections.abc import Callable
from functools import partial

import grpc
from google.protobuf.message import DecodeError

from toolcar.core.call import Call, Outcome
from toolcar.core.codes import ErrorCode
from toolcar.core.failure import Failure
from toolcar.fronts.grpc.messages import Context, Envelope, write_response
from toolcar.pipeline.pipeline import Pipeline
from toolcar.v1 import service_pb2 as api

# What a client may count on, however low the limit of a batch is set.
_FRAME_CALLS = 128
# Clients accept 4 MiB by default, so only a single result may make a frame larger.
_FRAME_BYTES = 1024 * 1024
# With this many results unsent the client is not reading, so neither does the sidecar.
_MAX_UNSENT = 1024
_MAX_UNSENT_BYTES = 16 * 1024 * 1024
# How long a client has to heed `draining` before its calls are refused.
_HEED_SECONDS = 1.0


class CallStream:
    def __init__(self, pipeline: Pipeline, context: Context, envelope: Envelope) -> None:
        self._pipeline = pipeline
        self._context = context
        self._envelope = envelope
        self._running: dict[int, Call] = {}
        self._unsent: list[tuple[int, Call, Outcome]] = []
        self._unsent_bytes = 0
        self._news = asyncio.Event()
        self._sent = asyncio.Event()
        self._timers: list[asyncio.TimerHandle] = []
        self._announce_drain = False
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
            for call in self._running.values():
                call.cancel()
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

    async def _read(self) -> None:
        try:
            while not self._misuse and (frame := await self._context.read()) is not grpc.aio.EOF:
                self._take(frame)
                while len(self._unsent) > _MAX_UNSENT or self._unsent_bytes > _MAX_UNSENT_BYTES:
                    self._sent.clear()
                    await self._sent.wait()
        except DecodeError:
            self._misuse = "A frame is not a valid StreamCallsRequest."
        finally:
            self._stop_accepting()

    def _take(self, frame: api.StreamCallsRequest) -> None:
        limit = max(_FRAME_CALLS, self._pipeline.limits.max_batch)
        if len(frame.calls) > limit + _MAX_UNSENT:
            self._misuse = f"A frame holds at most {limit} calls."
            return
        for position, entry in enumerate(frame.calls):
            if (id := entry.id) in self._running:
                self._misuse = "A call has the id of one that is not yet answered."
                return
            call = self._running[id] = self._envelope.read(entry.request)
            if position >= limit:
                call.refusal = Failure(
                    ErrorCode.OVERLOADED, f"A frame holds at most {limit} calls."
                )
            elif not self._accepting:
                call.refusal = Failure(ErrorCode.OVERLOADED, "This stream is closing.")
            self._pipeline.submit(call, partial(self._deliver, id))
        for id in frame.cancel:
            if id in self._running:
                self._running[id].cancel()

    def _deliver(self, id: int, outcome: Outcome) -> None:
        call = self._running.pop(id)
        self._unsent.append((id, call, outcome))
        self._unsent_bytes += _size(call, outcome)
        self._news.set()

    async def _write(self) -> None:
        while self._accepting or self._running or self._unsent:
            if not self._unsent and not self._announce_drain:
                self._news.clear()
                await self._news.wait()
            else:
                await self._context.write(self._next_frame())
                self._sent.set()

    def _next_frame(self) -> api.StreamCallsResponse:
        frame = api.StreamCallsResponse(draining=self._announce_drain)
        self._announce_drain = False
        size = 0
        for id, call, outcome in self._unsent:
            if size and size + _size(call, outcome) > _FRAME_BYTES:
                break
            size += _size(call, outcome)
            write_response(frame.results.add(id=id).response, call, outcome)
        del self._unsent[: len(frame.results)]
        self._unsent_bytes -= size
        return frame


def _size(call: Call, outcome: Outcome) -> int:
    return len(outcome.content) + len(call.whole_result or b"")
