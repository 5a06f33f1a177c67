"""One handler module: learns its tools from a worker, and keeps the pools that run them."""

import asyncio
import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import jiter
import psutil

from toolcar.core import redaction, wire
from toolcar.core.call import Call
from toolcar.core.codes import MEANINGS
from toolcar.core.failure import Failure
from toolcar.core.tool import Executor
from toolcar.executors.python.pool import Pool
from toolcar.executors.python.roster import Roster
from toolcar.executors.python.warden_link import WardenLink
from toolcar.executors.python.worker import OWN_JOBS, Worker

# One to work and one to take over at once if that is killed.
_WARM_WORKERS = 2
_PYDANTIC_BINDING = "toolcar.worker.bindings.type_hints"
_LEAST_WORKER_BYTES = 8 * 1024 * 1024


@dataclass(frozen=True)
class HandlerInfo:
    # Unique in its module: the `name` option, or else the function's name.
    key: str
    function: str
    line: int
    is_async: bool
    doc: str
    options: dict[str, Any]
    parameters: Sequence[str] = ()


class Module:
    """Use `load`, then `bind`, then `executor`. With no `file`, it runs the sidecar's own jobs."""

    def __init__(
        self,
        warden: WardenLink,
        *,
        root: str = "",
        file: str = "",
        sources: dict[str, bytes] | None = None,
        max_result_bytes: int = 0,
        secret_variables: Sequence[str] = (),
    ) -> None:
        self.file = file
        self.handlers: dict[str, HandlerInfo] = {}
        self.pools: dict[bool, Pool] = {}
        self._warden = warden
        self._source = (sources or {}).get(file, b"")
        self._worker_bytes = _LEAST_WORKER_BYTES
        self._first: list[Worker] = []
        # Encoded for each worker, since a copy of all sources for each module would add up.
        self._load_order = {
            "root": root,
            "file": file,
            "sources": sources or {},
            "max_result_bytes": max_result_bytes,
            "show_values": redaction.show_values,
            "secret_variables": list(secret_variables),
        }
        self._bind_message = wire.encode("bind", {}, False)

    async def load(self, workers: int) -> list[HandlerInfo]:
        """Import the module in this many workers at once. Raises SetupError."""
        if b"pydantic" in self._source:
            self._warden.preload(_PYDANTIC_BINDING)
        self._first = [self._spawn() for _ in range(min(workers, self._max_workers))]
        found, *_ = await _all([self._import(worker) for worker in self._first])
        handlers = [HandlerInfo(**h | {"options": jiter.from_json(h["options"])}) for h in found]
        self.handlers = {handler.key: handler for handler in handlers}
        return handlers

    async def bind(
        self, plans: Mapping[str, Any], *, warm: int, on_demand: bool = False
    ) -> dict[str, dict[str, Any]]:
        """Give each handler its contract. Return the schemas that only its signature could tell.

        No pool keeps more than `warm` workers while it is idle. Each starts with at least one,
        unless `on_demand`.
        """
        self._bind_message = wire.encode("bind", plans, False)
        if any(plan["kind"] != "proto" for plan in plans.values()):
            self._warden.preload(_PYDANTIC_BINDING)
        checker, *others = self._first
        checked = checker.ask(wire.encode("bind", plans, True))
        schemas, *_ = await _all([checked, *(worker.ask(self._bind_message) for worker in others)])
        with contextlib.suppress(psutil.Error):
            own_bytes = psutil.Process(checker.pid).memory_full_info().uss
            self._worker_bytes = max(own_bytes, _LEAST_WORKER_BYTES)
        wanted = []
        for concurrent in sorted({handler.is_async for handler in self.handlers.values()}):
            several = sum(h.is_async == concurrent for h in self.handlers.values()) > 1
            count = min(_WARM_WORKERS + several, self._max_workers, warm)
            self.pools[concurrent] = self.pool(concurrent, count, self._max_workers, several)
            wanted += [self.pools[concurrent]] * max(count, not on_demand)
        await _all([self._warm(pool) for pool in wanted])
        self._dismiss_first()
        return dict(schemas)

    async def ready(self) -> None:
        """Wait until each pool has an idle worker. For callers that send one call at a time."""
        await _all([self._warm(pool) for pool in self.pools.values() if len(pool) == pool.busy])

    def executor(self, key: str) -> Executor:
        return partial(_execute, self.pools[self.handlers[key].is_async], key)

    def pool(self, concurrent: bool, min_workers: int, max_workers: int, several: bool) -> Pool:
        roster = Roster(
            concurrent=concurrent,
            min_workers=min_workers,
            max_workers=max_workers,
            several_lanes=several,
        )
        return Pool(roster, self._start_worker, lambda: self._warden.room_for(self._worker_bytes))

    def close(self) -> None:
        self._dismiss_first()
        for pool in self.pools.values():
            pool.close()

    @property
    def _max_workers(self) -> int:
        return self._warden.max_workers

    def _spawn(self) -> Worker:
        return Worker(self._warden, self.file or OWN_JOBS)

    async def _import(self, worker: Worker) -> Any:
        await worker.connect()
        return await worker.ask(wire.encode("load", self._load_order))

    async def _start_worker(self) -> Worker:
        worker = self._spawn()
        try:
            await self._import(worker)
            await worker.ask(self._bind_message)
        except BaseException:
            worker.dismiss()
            raise
        return worker

    async def _warm(self, pool: Pool) -> None:
        pool.adopt(self._first.pop() if self._first else await self._start_worker())

    def _dismiss_first(self) -> None:
        while self._first:
            self._first.pop().dismiss()


async def _execute(pool: Pool, key: str, call: Call) -> bytes:
    assert call.valid_arguments is not None
    try:
        return await pool.run(call, call.tool.name, key, call.valid_arguments)
    except Failure as failure:
        if failure.message == MEANINGS[failure.code].message:
            failure.message = call.tool.reasons.get(failure.reason) or failure.message
        raise


async def _all(steps: list[Any]) -> list[Any]:
    """As `gather`, but nothing is left running when it raises."""
    results = await asyncio.gather(*steps, return_exceptions=True)
    for result in results:
        if isinstance(result, BaseException):
            raise result
    return results
