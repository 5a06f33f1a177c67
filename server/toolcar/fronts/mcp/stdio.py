"""Standard input and output, for a host that starts the sidecar as its child."""

import asyncio
import concurrent.futures
import contextlib
import os
import threading
from collections.abc import AsyncIterator, Callable
from typing import Any, cast

from mcp.server.context import CallNext, HandlerResult
from mcp.server.lowlevel import NotificationOptions
from mcp.server.session import ServerSession
from mcp.server.stdio import stdio_server

from toolcar.core import log, redaction
from toolcar.fronts.mcp.arguments import seal
from toolcar.fronts.mcp.tools import Context, ToolServer


class StdioTransport:
    def __init__(self, tools: ToolServer) -> None:
        self._sdk = tools.sdk
        self._sdk.middleware.append(self._note)
        # The SDK's tasks, each of which ends once its answer has been handed to the writer.
        self._answering: set[asyncio.Task[Any]] = set()
        self._lines: asyncio.Queue[bytes] = asyncio.Queue(1)
        self._draining = False
        # Of a client from before 2026-07-28, which is told of changes without subscribing.
        self._session: ServerSession | None = None

    async def start(self, on_closed: Callable[[], object]) -> str:
        # The SDK's own reader is a thread that the exit would wait for, until the next line.
        loop = asyncio.get_running_loop()
        threading.Thread(target=self._read, args=[loop], daemon=True).start()
        self._serving = asyncio.create_task(self._serve())
        self._serving.add_done_callback(lambda _: self._draining or on_closed())
        return "stdio"

    async def announce_change(self) -> None:
        if self._session:
            await self._session.send_tool_list_changed()

    async def drain(self, seconds: float) -> None:
        self._draining = True
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self._answering:
                    await asyncio.wait(self._answering)
                if not self._serving.done():
                    await self._lines.put(b"")  # At the end of input the SDK flushes its output.
                await self._serving
        self._serving.cancel()

    async def _serve(self) -> None:
        options = self._sdk.create_initialization_options(NotificationOptions(tools_changed=True))
        try:
            async with stdio_server(cast(Any, self._messages())) as (incoming, outgoing):
                await self._sdk.run(incoming, outgoing, options)
        except Exception as error:  # as when the host has closed its end of the output
            log.warning("the MCP connection broke", **redaction.describe(error))

    async def _messages(self) -> AsyncIterator[bytes]:
        # Not decoded, so that bad UTF-8 is refused and not replaced inside an argument.
        while line := await self._lines.get():
            if not line.isspace():
                yield seal(line)[1]

    def _read(self, loop: asyncio.AbstractEventLoop) -> None:
        def hand_over(line: bytes) -> None:
            asyncio.run_coroutine_threadsafe(self._lines.put(line), loop).result()

        # Both mean that the loop has ended.
        with contextlib.suppress(RuntimeError, concurrent.futures.CancelledError):
            with contextlib.suppress(OSError), os.fdopen(0, "rb", closefd=False) as source:
                # Of any length: the writer owns this process, and a part of a message has no id
                # to refuse it by. Arguments that are too long get their typed error.
                for line in source:
                    hand_over(line)
            hand_over(b"")

    async def _note(self, ctx: Context, call_next: CallNext) -> HandlerResult:
        if ctx.method == "notifications/initialized":
            self._session = ctx.session
        elif ctx.method in ("tools/call", "subscriptions/listen"):
            task = asyncio.current_task()
            assert task
            self._answering.add(task)
            task.add_done_callback(self._answering.discard)
        return await call_next(ctx)
