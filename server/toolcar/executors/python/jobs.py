"""Runs the sidecar's own heavy work in a worker, where it stalls no call and can be stopped."""

import pickle
from collections.abc import Callable
from typing import Any, TypeVar

from toolcar.core.call import Call
from toolcar.executors.python.module import Module
from toolcar.executors.python.warden_link import WardenLink

T = TypeVar("T")


class JobRunner:
    def __init__(self, warden: WardenLink) -> None:
        # The work is bound by the processor, so more workers than this would not help.
        self._pool = Module(warden).pool(False, 0, min(max(2, warden.machine.cpus), 4) + 1, True)

    async def __call__(self, call: Call, function: Callable[..., T], *arguments: Any) -> T:
        lane = call.tool.name if call.resolved else function.__name__
        job = pickle.dumps((function, arguments))
        answer: T = pickle.loads(await self._pool.run(call, lane, "job", job, runs_tool=False))
        return answer

    def close(self) -> None:
        self._pool.close()
