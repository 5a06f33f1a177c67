"""The gRPC server: what it serves, and how it drains."""

import asyncio
from collections.abc import Sequence
from typing import Any

import grpc

from toolcar.context.assembly import LeanContext
from toolcar.core.call import Identify
from toolcar.fronts.grpc import context_service, listeners, poller, reflection, tool_service
from toolcar.fronts.grpc.bursts import Bursts
from toolcar.fronts.grpc.health import Health
from toolcar.fronts.grpc.typed import TypedRpcs
from toolcar.pipeline.pipeline import Pipeline

# Well above the limit on arguments, so that too much of them gets a typed error.
_LEAST_RECEIVE_BYTES = 64 * 1024 * 1024
# Under two seconds of work.
_LEAST_WAITING_RPCS = 4096
_STREAM_WINDOW_BYTES = 128 * 1024
# For the last answers to leave, once no call is running.
_FLUSH_SECONDS = 0.25
_CALL_TOOL = f"{tool_service.NAME}/CallTool"


class GrpcFront(grpc.GenericRpcHandler):
    def __init__(
        self, pipeline: Pipeline, context: LeanContext, health: Health, identify: Identify | None
    ) -> None:
        self._pipeline = pipeline
        receive_bytes = max(_LEAST_RECEIVE_BYTES, 2 * pipeline.limits.max_argument_bytes)
        waiting_rpcs = max(_LEAST_WAITING_RPCS, 2 * pipeline.limits.max_pending)
        self._server = grpc.aio.server(
            options=[
                *listeners.OPTIONS,
                ("grpc.max_receive_message_length", min(receive_bytes, 2**31 - 1)),
                # By default a client that sends keep-alive pings is dropped for it.
                ("grpc.keepalive_permit_without_calls", 1),
                ("grpc.http2.max_ping_strikes", 0),
                # A caller that vanishes without a word is noticed, and its calls cancelled.
                ("grpc.keepalive_time_ms", 30_000),
                # Left to grow to megabytes, a stream's buffer would hide from its client that the
                # sidecar is behind. Once held back, a client fills its frames, and that is cheaper.
                ("grpc.http2.bdp_probe", 0),
                ("grpc.http2.lookahead_bytes", _STREAM_WINDOW_BYTES),
                # Accepting an rpc costs most of what serving it does, so only gRPC itself can
                # shed rpcs. By default it starts on that, at random, once 1,000 are waiting.
                ("grpc.server.max_pending_requests", waiting_rpcs),
                ("grpc.server.max_pending_requests_hard_limit", waiting_rpcs),
            ]
        )
        self._bursts = Bursts(pipeline)
        self._tools = tool_service.ToolService(pipeline, self._bursts, identify)
        self._typed = TypedRpcs(pipeline, self._bursts, identify)
        trimmer = context_service.ContextService(context, identify)
        services = {
            tool_service.NAME: self._tools.handlers(),
            context_service.NAME: trimmer.handlers(),
            **dict.fromkeys(reflection.NAMES, reflection.Reflection(pipeline, identify).handlers()),
        }
        self._handlers = {
            f"{service}/{method}": handler
            for service, methods in services.items()
            for method, handler in methods.items()
        }
        self._server.add_generic_rpc_handlers([self])
        health.add_to(self._server)

    @property
    def services(self) -> set[str]:
        return {rpc.partition("/")[0] for rpc in [*self._handlers, *self._pipeline.catalog.rpcs]}

    def service(self, details: grpc.HandlerCallDetails) -> "grpc.RpcMethodHandler[Any, Any] | None":
        """gRPC asks this as it accepts each rpc, before it reads the request."""
        rpc = details.method.removeprefix("/")
        own = self._handlers.get(rpc)
        typed = None if own else self._typed.handler(rpc)
        if typed or rpc == _CALL_TOOL:
            self._bursts.expect()
        return own or typed

    async def start(
        self, addresses: Sequence[str], credentials: grpc.ServerCredentials | None
    ) -> list[str]:
        bound = [listeners.bind(self._server, address, credentials) for address in addresses]
        await self._server.start()
        poller.gather_completions()
        return bound

    def renew_streams(self) -> None:
        """Have each stream's client open another, and so show its credentials again."""
        for stream in self._tools.streams:
            stream.drain()

    async def drain(self, seconds: float) -> None:
        """Take no new rpcs, and answer those in flight, for at most this long."""
        self._tools.drain()
        stopped = asyncio.create_task(self._server.stop(seconds))
        # A health watch never ends by itself, so do not wait for all rpcs.
        while not stopped.done():
            quiet = self._pipeline.idle and not self._tools.streams
            await asyncio.wait([stopped], timeout=_FLUSH_SECONDS)
            if quiet and self._pipeline.idle:
                await self._server.stop(_FLUSH_SECONDS)
        await stopped
