"""Calls one tool from a number of callers through a Python client, and prints each latency."""

import asyncio
import json
import sys
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import uvloop

from benchmarks.rig import SECONDS, WARM_UP_SECONDS
from benchmarks.workload import ARGUMENTS


class Stopwatch:
    def __init__(self) -> None:
        self.latencies: list[float] = []
        self._start = time.monotonic() + WARM_UP_SECONDS

    def lap(self, began: float, ok: bool) -> bool:
        """Note one call, and return whether to go on."""
        assert ok, "a call failed"
        now = time.monotonic()
        if self._start <= now <= self._start + SECONDS:
            self.latencies.append(now - began)
        return now < self._start + SECONDS


async def from_tasks(call: Callable[[], Awaitable[bool]], callers: int) -> list[float]:
    watch = Stopwatch()

    async def caller() -> None:
        while watch.lap(time.monotonic(), await call()):
            pass

    await asyncio.gather(*(caller() for _ in range(callers)))
    return watch.latencies


async def toolcar_async(address: str, tool: str, callers: int, arguments: Any) -> list[float]:
    from toolcar_client import AsyncClient

    async with AsyncClient(address) as client:

        async def call() -> bool:
            return (await client.call(tool, arguments)).value is not None

        return await from_tasks(call, callers)


async def toolcar_threads(address: str, tool: str, callers: int, arguments: Any) -> list[float]:
    from toolcar_client import Client

    with Client(address) as client, ThreadPoolExecutor(callers) as threads:
        watch = Stopwatch()

        def caller(_: int) -> None:
            while watch.lap(time.monotonic(), client.call(tool, arguments).value is not None):
                pass

        list(threads.map(caller, range(callers)))
        return watch.latencies


async def bare_stream(address: str, tool: str, callers: int, arguments: Any) -> list[float]:
    """The ceiling for one caller: the least that any client on grpcio must do."""
    import grpc

    from toolcar.v1.service_pb2 import StreamCallsRequest

    assert callers == 1
    request = {"name": tool, "arguments_json": json.dumps(arguments)}
    frame = StreamCallsRequest(calls=[{"request": request}]).SerializeToString()
    async with grpc.aio.insecure_channel(address) as channel:
        stream = channel.stream_stream("/toolcar.v1.ToolService/StreamCalls")()

        async def call() -> bool:
            await stream.write(frame)
            return b'"error"' not in await stream.read()

        return await from_tasks(call, callers)


async def mcp(address: str, tool: str, callers: int, arguments: Any) -> list[float]:
    from mcp import Client

    async with Client(f"http://{address}/mcp") as client:

        async def call() -> bool:
            return not (await client.call_tool(tool, arguments)).is_error

        return await from_tasks(call, callers)


if __name__ == "__main__":
    kind, address, tool, callers = sys.argv[1:]
    arguments = json.loads(text) if (text := sys.stdin.read()) else ARGUMENTS[tool]
    kinds = {"async": toolcar_async, "threads": toolcar_threads, "bare": bare_stream, "mcp": mcp}
    print(*uvloop.run(kinds[kind](address, tool, int(callers), arguments)))
