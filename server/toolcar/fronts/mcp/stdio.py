"""Standard input and output, for a host that starts the sidecar as its child."""

import asyncio
import contextlib
from collections.abc import Callable
from typing import Any, cast

from mcp.server.context import CallNext, HandlerResult
from mcp.server.lowlevel import NotificationOptions
from mcp.server.session import ServerSession
from mcp.server.stdio import stdio_server

from toolcar.core import log, redaction
from toolcar.fronts.mcp.arguments import seal
from toolcar.fronts.mcp.streams import Input, Output
from toolcar.fronts.mcp.tools import Context, ToolServer


class StdioTransport:
    def __init__(self, tools: ToolServer) -> None:
        self._sdk = tools.sdk
        self._sdk.middleware.append(self._note)
        # The SDK's tasks, each of which ends once its answer has been handed to the writer.
        self._answering: set[asyncio.Task[Any]] = set()
        self._draining = False
        # Of a client from before 2026-07-28, which is told of changes without subscribing.
        self._session: ServerSession | None = None

    async def start(self, on_closed: Callable[[], object]) -> str:
        self._input, self._output = Input(), Output()
        self._serving = asyncio.create_task(self._serve())
        for end in self._serving, self._output.closed:
            end.add_done_callback(lambda _: self._draining or on_closed())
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
                self._input.end()  # At the end of input the SDK hands over all its output.
                await self._serving
                await asyncio.wait([self._output.closed])
        self._serving.cancel()

    async def _serve(self) -> None:
        options = self._sdk.create_initialization_options(NotificationOptions(tools_changed=True))
        messages: Any = (seal(line)[1] async for line in self._input.lines())
        try:
            async with stdio_server(messages, cast(Any, self._output)) as (incoming, outgoing):
                await self._sdk.run(incoming, outgoing, options)
        except Exception as error:
            log.warning("the MCP connection broke", **redaction.describe(error))
        self._output.end()

    async def _note(self, ctx: Context, call_next: CallNext) -> HandlerResult:
        if ctx.method == "notifications/initialized":
            self._session = ctx.session
        elif ctx.method in ("tools/call", "subscriptions/listen"):
            task = asyncio.current_task()
            assert task
            self._answering.add(task)
            task.add_done_callback(self._answering.discard)
        return await call_next(ctx)
