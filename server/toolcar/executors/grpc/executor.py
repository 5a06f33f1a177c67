"""Sends one call to an rpc."""

import asyncio
import time

import grpc

from toolcar.contracts.proto.rpcs import Rpc
from toolcar.core.call import Call, Offload
from toolcar.core.codes import UNKNOWN
from toolcar.executors.grpc.comparison import Comparison
from toolcar.executors.grpc.messages import read_response, write_request
from toolcar.executors.grpc.server import Server
from toolcar.executors.grpc.statuses import failure_of
from toolcar.executors.remote import convert, trace_headers, unreachable, wait_for_upstream

# The server counts the deadline too, and its word on it may arrive just before our own.
_CLOCK_SLACK = 0.01


class GrpcExecutor:
    def __init__(
        self,
        server: Server,
        rpc: Rpc,
        comparison: Comparison | None,
        offload: Offload,
        max_result_bytes: int,
    ) -> None:
        self._comparison = comparison
        self._server = server
        self._rpc = rpc
        self._offload = offload
        self._max_result_bytes = max_result_bytes
        self._method: grpc.aio.UnaryUnaryMultiCallable[bytes, bytes]
        self._method = server.channel.unary_unary(f"/{rpc.path}")

    async def __call__(self, call: Call) -> bytes:
        contract, arguments = self._rpc.contract, call.valid_arguments or b"{}"
        request = await convert(
            self._offload, call, len(arguments), write_request, contract, arguments
        )
        response = await wait_for_upstream(call, asyncio.create_task(self._send(call, request)))
        job = read_response, contract, response, self._max_result_bytes
        # A byte of Protobuf may stand for several of JSON.
        return await convert(self._offload, call, 4 * len(response), *job)

    async def _send(self, call: Call, request: bytes) -> bytes:
        # UNAVAILABLE does not say whether the request left, so the connection comes first.
        if not self._server.connected and not await self._server.connect():
            raise unreachable(hint="no connection to the upstream's `address`")
        if self._comparison:
            await self._comparison.admit(self._rpc)
        metadata = (*self._server.metadata, *trace_headers(call).items())
        call.started = time.monotonic()
        try:
            return await self._method(request, timeout=call.remaining, metadata=metadata)
        except grpc.aio.AioRpcError as error:
            failure = failure_of(error, self._rpc)
            if call.remaining < _CLOCK_SLACK and failure.execution is UNKNOWN:
                failure = call.interruption()
            raise failure from None
