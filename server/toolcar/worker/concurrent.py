"""Runs async calls side by side, and tells the front when a cancelled one has really stopped."""

import asyncio
import time
from collections.abc import Mapping
from typing import Any

from toolcar.worker import printing, reporting
from toolcar.worker.channel import Channel
from toolcar.worker.handlers import Handler, Trace
from toolcar.worker.hooks import track_offshoots
from toolcar.worker.offshoots import Offshoots

_POLL_SECONDS = 0.02


class ConcurrentCalls:
    def __init__(self, channel: Channel, handlers: Mapping[str, Handler]) -> None:
        self._channel = channel
        self._handlers = handlers
        self._calls: dict[int, tuple[asyncio.Task[None], Offshoots]] = {}
        self._stopping: set[asyncio.Task[None]] = set()
        self._loop = asyncio.new_event_loop()

    def run(self) -> None:
        asyncio.set_event_loop(self._loop)
        self._loop.set_exception_handler(lambda _, c: reporting.print_stray(c.get("exception")))
        track_offshoots(self._loop)
        self._loop.add_reader(self._channel.fileno(), self._read)
        self._loop.call_soon(self._obey)
        self._loop.run_forever()

    def _read(self) -> None:
        try:
            self._channel.read()
        except (EOFError, ConnectionError):
            self._loop.stop()
        self._obey()

    def _obey(self) -> None:
        while self._channel.received:
            command, subject, *_ = self._channel.received.popleft()
            if command == "cancel":
                self._cancel(subject)
                continue
            for call, *request in subject:
                offshoots = Offshoots()
                self._calls[call] = asyncio.Task(self._run(call, offshoots, *request)), offshoots

    def _cancel(self, call: int) -> None:
        if call in self._calls:
            stopping = asyncio.Task(self._stop(call, *self._calls.pop(call)))
            self._stopping.add(stopping)
            stopping.add_done_callback(self._stopping.discard)
        else:  # Its answer crossed the cancellation.
            self._channel.send("stopped", call, True, 0)

    async def _run(
        self, call: int, offshoots: Offshoots, key: str, arguments: bytes, trace: Trace
    ) -> None:
        offshoots.claim_context()
        began = time.monotonic()
        answer: tuple[str, int, Any]
        try:
            handler = self._handlers[key]
            printing.tool = handler.name
            answer = "result", call, await handler.run_async(arguments, trace)
        except BaseException as error:
            answer = "failure", call, reporting.failure_fields(error)
        printing.end_line()
        if self._calls.pop(call, None):
            offshoots.release()
            self._channel.send(*answer, time.monotonic() - began)

    async def _stop(self, call: int, task: asyncio.Task[None], offshoots: Offshoots) -> None:
        """If this does not finish within the grace, the front has the worker killed."""
        task.cancel()
        await asyncio.wait([task])
        # A stray task may have served other calls too, as a connection pool's does.
        reusable = not offshoots.cancel()
        while offshoots.alive():
            await asyncio.sleep(_POLL_SECONDS)
        self._channel.send("stopped", call, reusable, 0)
