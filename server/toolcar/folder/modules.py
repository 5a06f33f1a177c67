"""Loads a folder's handler modules a few at a time, and shares the warm workers among them."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from toolcar.core.tool import Tool
from toolcar.executors.python.module import HandlerInfo, Module
from toolcar.folder.config import Config
from toolcar.folder.handlers import Pairing, RpcIndex, pair
from toolcar.folder.mistakes import Mistakes

# For all modules together. With more modules than this, only the slow to start keep one.
_WARM_WORKERS = 24
# The share of a tool's timeout that its first call may spend waiting for a worker to start.
_AFFORDABLE_WAIT = 0.1
# Each has a process while it loads.
_LOADING_AT_ONCE = 8


class ModuleLoader:
    """Unless `warm`, a module keeps at most the one worker that it must start."""

    def __init__(
        self,
        tool_counts: Mapping[str, int],
        rpcs_by_name: Awaitable[RpcIndex],
        config: Config,
        mistakes: Mistakes,
        *,
        warm: bool,
    ) -> None:
        self.pairings: list[Pairing] = []
        self.tools: list[Tool] = []
        # Kept apart, since one may only follow from another: a misspelt handler lacks its rpc.
        self.signature_mistakes = Mistakes()
        self._tool_counts = tool_counts
        self._rpcs_by_name = rpcs_by_name
        self._config = config
        self._mistakes = mistakes
        self._warm = warm
        self._turns = asyncio.Semaphore(_LOADING_AT_ONCE)

    async def load(self, open_module: Callable[[str], Module]) -> None:
        async with asyncio.TaskGroup() as group:
            loads = [group.create_task(self._load(open_module(file))) for file in self._tool_counts]
        self.pairings = [pairing for load in loads for pairing in load.result()]

    async def _load(self, module: Module) -> list[Pairing]:
        share = _WARM_WORKERS // len(self._tool_counts)
        warm = max(share, 1) if self._warm else 0
        pairings: list[Pairing] = []
        async with self._turns:
            with self._mistakes.noting():
                began = time.monotonic()
                handlers = await module.load(min(self._tool_counts[module.file] + 1, 3, warm) or 1)
                seconds = time.monotonic() - began
                rpcs = await self._rpcs_by_name
                pairings = await asyncio.to_thread(self._pair, module, handlers, rpcs)
            if self._mistakes:
                module.close()
                return pairings
            on_demand = not share and all(
                seconds < _AFFORDABLE_WAIT * each.declaration.settings.timeout for each in pairings
            )
            warm = 0 if on_demand else warm
            with self.signature_mistakes.noting():
                plans = await asyncio.to_thread(lambda: {p.handler.key: p.plan() for p in pairings})
                learnt = await module.bind(plans, warm=warm, on_demand=on_demand)
                tools = await asyncio.to_thread(self._tools, pairings, learnt)
                self.tools += tools
        return pairings

    def _pair(self, module: Module, handlers: list[HandlerInfo], rpcs: RpcIndex) -> list[Pairing]:
        pairings = []
        for handler in handlers:
            with self._mistakes.noting():
                pairings.append(pair(module, handler, rpcs, self._config))
        return pairings

    def _tools(self, pairings: list[Pairing], learnt: Mapping[str, Any]) -> list[Tool]:
        tools = []
        for pairing in pairings:
            with self.signature_mistakes.noting():
                tools.append(pairing.tool(learnt[pairing.handler.key]))
        return tools
