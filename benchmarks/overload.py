"""Three times the sidecar's capacity, offered whatever it answers, and ten times the usual size."""

import asyncio
import itertools
import os
import tempfile
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path

import grpc
import uvloop

from benchmarks import rig
from toolcar.v1 import service_pb2 as api

HANDLERS = """
import asyncio, time
from toolcar import tool

@tool
def trivial() -> int:
    return 1

@tool
def waits() -> int:
    time.sleep(0.1)
    return 1

@tool
async def waits_async() -> int:
    await asyncio.sleep(1)
    return 1
"""
FRAME_CALLS = 128
# Longer than a call's timeout, so that every queue is as full as it gets.
SETTLING_SECONDS = 4


@dataclass
class Tally:
    sent: int = 0
    served: int = 0
    shed: int = 0
    failed: int = 0

    @property
    def unanswered(self) -> int:
        return self.sent - self.served - self.shed - self.failed


async def offer(address: str, tool: str, *, rate: float = 0, window: int = 0) -> list[float]:
    """Send `rate` calls a second, or keep `window` in flight. Return a Tally's fields a second."""
    tally, answered = Tally(), asyncio.Event()
    request, ids = api.CallToolRequest(name=tool, arguments_json="{}"), itertools.count()
    frame = api.StreamCallsRequest(calls=[{"request": request}] * FRAME_CALLS)

    async def frames() -> AsyncIterator[bytes]:
        began = time.monotonic()
        while True:
            offered = int((time.monotonic() - began) * rate)
            due = offered - tally.sent if rate else window - tally.unanswered
            if due <= 0:
                answered.clear()
                await (asyncio.sleep(0.005) if rate else answered.wait())
                continue
            part = frame if due >= FRAME_CALLS else api.StreamCallsRequest(calls=frame.calls[:due])
            for call in part.calls:
                call.id = next(ids)
            tally.sent += len(part.calls)
            yield part.SerializeToString()

    async def count(stream: AsyncIterator[bytes]) -> None:
        async for data in stream:
            shed, errors = data.count(b'"OVERLOADED"'), data.count(b'{"error"')
            tally.served += len(api.StreamCallsResponse.FromString(data).results) - errors
            tally.shed += shed
            tally.failed += errors - shed
            answered.set()

    async with grpc.aio.insecure_channel(address) as channel:
        stream = channel.stream_stream("/toolcar.v1.ToolService/StreamCalls")(frames())
        counting = asyncio.create_task(count(stream))
        await asyncio.sleep(SETTLING_SECONDS if rate else 2 * rig.WARM_UP_SECONDS)
        before = vars(tally).copy()
        await asyncio.sleep(rig.SECONDS)
        counting.cancel()
        return [(total - before[name]) / rig.SECONDS for name, total in vars(tally).items()]


def overload(folder: Path, tool: str, window: int) -> list[str]:
    with rig.sidecar(folder) as server:
        capacity = uvloop.run(offer(server.address, tool, window=window))[1]
        _, served, *others = uvloop.run(offer(server.address, tool, rate=3 * capacity))
        figures = [capacity, 3 * capacity, served, *others, server.memory_mb()]
    return [tool, *(f"{figure:,.0f}" for figure in figures), f"{served / capacity:.0%}"]


def crowd(folder: Path, tool: str, callers: int) -> list[str]:
    with rig.sidecar(folder) as server:
        load = rig.client_load("async", server.address, tool, callers, "{}")
        figures = [load.rate, load.percentile_ms(50), load.percentile_ms(99), server.memory_mb()]
    return [f"{callers:,}", tool, *(f"{figure:,.0f}" for figure in figures)]


def main() -> None:
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {rig.LOAD_CORE})
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "handlers.py").write_text(HANDLERS)
        rig.print_table(
            ["Tool", "Capacity, calls/s", "Offered", "Served", "Shed", "Failed", "MB", "Kept"],
            [overload(folder, "waits", 100), overload(folder, "trivial", 512)],
        )
        print()
        crowds = [("trivial", 1000), ("waits_async", 1000), ("waits", 200)]
        rig.print_table(
            ["Callers", "Tool", "Calls/s", "Median, ms", "99th percentile, ms", "MB"],
            [crowd(folder, tool, callers) for tool, callers in crowds],
        )
    os.sched_setaffinity(0, cores)


if __name__ == "__main__":
    main()
