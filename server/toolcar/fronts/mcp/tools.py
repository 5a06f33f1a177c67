"""Answers `tools/list` and `tools/call`, whatever the transport and the protocol's generation."""

import asyncio
import contextlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any

import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged

from toolcar.core.call import ANONYMOUS, Call, Caller
from toolcar.core.codes import ErrorCode
from toolcar.core.failure import Failure
from toolcar.fronts.mcp.arguments import unseal
from toolcar.fronts.mcp.envelope import apply_settings
from toolcar.fronts.mcp.results import write_listing, write_result
from toolcar.pipeline.listing import list_tools
from toolcar.pipeline.pipeline import Pipeline

Context = ServerRequestContext[Any, Any]


@dataclass(slots=True)
class Sender:
    """What HTTP knows of a request, under this class's name in its ASGI scope."""

    caller: Caller = ANONYMOUS
    headers: Mapping[str, str] = field(default_factory=dict)
    # Held while a call runs, with the id of its request, so that the transport can cancel it.
    watch: Callable[[Call, object], contextlib.AbstractContextManager[object]] = (
        lambda call, request_id: contextlib.nullcontext()
    )


class ToolServer:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._draining = False
        self._changes = InMemorySubscriptionBus()
        self._listeners = ListenHandler(self._changes)
        self.sdk: Server[Any] = Server(
            "toolcar",
            version=version("toolcar"),
            # Or it would list all the tools before each call, to look for mirrored headers.
            get_tool_input_schema=lambda name: None,
            on_subscriptions_listen=self._listeners,
        )
        self.sdk.add_request_handler("tools/list", types.PaginatedRequestParams, self._list)
        self.sdk.add_request_handler("tools/call", types.CallToolRequestParams, self._call)
        # Its own span would be a second one for each call, with the model's text in its name.
        self.sdk.middleware.clear()

    async def announce_change(self) -> None:
        await self._changes.publish(ToolsListChanged())

    def drain(self) -> None:
        """End the subscriptions, and answer each further call as not started."""
        self._draining = True
        self._listeners.close()

    async def export(self, caller: Caller) -> str:
        _, exported = await list_tools(self._pipeline, caller, "mcp")
        return exported

    async def call(
        self, sender: Sender, request_id: object, name: str, arguments: str, meta: Mapping[str, Any]
    ) -> dict[str, Any]:
        call = Call(name, arguments, caller=sender.caller)
        apply_settings(call, sender.headers, meta)
        if self._draining:
            call.refusal = Failure(ErrorCode.OVERLOADED, "The sidecar is stopping.")
        with sender.watch(call, request_id):
            return write_result(call, await self._pipeline.run(call))

    async def _list(self, context: Context, _: types.PaginatedRequestParams) -> dict[str, Any]:
        return await asyncio.to_thread(write_listing, await self.export(_sender(context).caller))

    async def _call(self, context: Context, params: types.CallToolRequestParams) -> dict[str, Any]:
        arguments, meta = unseal(params.arguments), params.meta or {}
        return await self.call(_sender(context), context.request_id, params.name, arguments, meta)


def _sender(context: Context) -> Sender:
    return Sender() if context.request is None else context.request.scope[Sender.__name__]
