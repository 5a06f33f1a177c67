"""Runs the sidecar's own heavy work in a worker, where it stalls no call and can be stopped."""

import asyncio
import pickle
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, TypeVar

from toolcar.core.call import Call
from toolcar.core.settings import MIB
from toolcar.executors.python.module import Module
from toolcar.executors.python.warden_link import WardenLink

T = TypeVar("T")


class JobRunner:
    def __init__(self, warden: WardenLink) -> None:
        # The work is bound by the processor, so more workers than this would not help.
        self._pool = Module(warden).pool(False, 0, min(max(2, warden.machine.cpus), 4) + 1, True)

    async def __call__(self, call: Call, function: Callable[..., T], *arguments: Any) -> T:
        lane = call.tool.name if call.resolved else function.__name__
        job = await _pickled((function, arguments))
        answer: T = pickle.loads(await self._pool.run(call, lane, "job", job, runs_tool=False))
        return answer

    def close(self) -> None:
        self._pool.close()


async def _pickled(value: Any) -> bytes:
    """A pickler passes long bytes on uncopied, and `join` lets the loop run while it copies."""
    parts: list[bytes] = []
    pickle.dump(value, SimpleNamespace(write=parts.append))
    if sum(map(len, parts)) < MIB:
        return b"".join(parts)
    return await asyncio.to_thread(b"".join, parts)
