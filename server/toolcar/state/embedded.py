"""The state of a sidecar on its own: records in SQLite, and the rest in memory."""

from __future__ import annotations

import asyncio
import contextlib
import hashlib
import os
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from toolcar.core import log
from toolcar.state.memory import MemoryStore
from toolcar.state.memory_trails import MemoryTrails
from toolcar.state.settings import StateSettings
from toolcar.state.store import State, StoreUnavailable

if TYPE_CHECKING:
    from toolcar.state.database import Database

_MAX_QUEUED = 10_000


class DiskRecords:
    """Hands requests to the database's thread. Those that arrive meanwhile share one flush."""

    def __init__(self, folder: Path | None, max_bytes: int) -> None:
        self._folder = folder
        self._max_bytes = max_bytes
        self._thread = ThreadPoolExecutor(1, "toolcar-state")
        self._queue: list[tuple[Callable[[], Any], asyncio.Future[Any]]] = []
        self._writer: asyncio.Task[None] | None = None
        self._secret = b""

    async def add(self, key: str, value: bytes, ttl: float) -> bytes | None:
        earlier: bytes | None = await self._ask(partial(self._database.add, key, value, ttl))
        return earlier

    async def swap(self, key: str, prefix: bytes, value: bytes | None, ttl: float) -> None:
        await self._ask(partial(self._database.swap, key, prefix, value, ttl))

    async def secret(self) -> bytes:
        if not self._secret:
            try:
                secret = await self._ask(self._database.secret)
            except StoreUnavailable as error:
                log.warning("the state's secret lasts only until a restart", reason=str(error))
                secret = os.urandom(32)
            self._secret = self._secret or secret
        return self._secret

    async def aclose(self) -> None:
        if self._writer:
            await self._writer
            await asyncio.wrap_future(self._thread.submit(self._database.close))
        self._thread.shutdown()

    @cached_property
    def _database(self) -> Database:
        from toolcar.state.database import Database

        locate = partial(state_file, self._folder) if self._folder else None
        return Database(locate, self._max_bytes)

    def _ask(self, operation: Callable[[], Any]) -> asyncio.Future[Any]:
        if len(self._queue) >= _MAX_QUEUED:
            raise StoreUnavailable("the disk under XDG_STATE_HOME is not keeping up")
        answer = asyncio.get_running_loop().create_future()
        self._queue.append((operation, answer))
        if not self._writer or self._writer.done():
            self._writer = asyncio.create_task(self._write())
        return answer

    async def _write(self) -> None:
        while self._queue:
            batch, self._queue = self._queue, []
            job = self._thread.submit(self._database.transact, [each for each, _ in batch])
            for (_, answer), result in zip(batch, await asyncio.wrap_future(job), strict=True):
                if not answer.done():
                    failed = isinstance(result, StoreUnavailable)
                    (answer.set_exception if failed else answer.set_result)(result)


def state_file(folder: Path) -> Path:
    home = Path(os.environ.get("XDG_STATE_HOME", ""))
    if not home.is_absolute():  # as the XDG specification says
        home = Path.home() / ".local" / "state"
    # Links are not followed: a deployment that repoints `current` keeps its records.
    name = hashlib.sha256(os.fsencode(os.path.abspath(folder))).hexdigest()[:24]  # noqa: PTH100
    return home / "toolcar" / name / "state.sqlite"


@contextlib.asynccontextmanager
async def open_embedded(settings: StateSettings, folder: Path | None) -> AsyncIterator[State]:
    """Without a folder, nothing is written to disk."""
    results = MemoryStore(settings.max_stored_bytes)
    runs = MemoryTrails(settings.max_run_bytes, settings.run_ttl)
    records = DiskRecords(folder, settings.max_idempotency_bytes)
    sweeper = asyncio.create_task(_sweep(results, runs))
    try:
        yield State(results, runs, records, records.secret)
    finally:
        sweeper.cancel()
        await records.aclose()


async def _sweep(*memories: MemoryStore | MemoryTrails) -> None:
    while True:
        await asyncio.sleep(1)
        for memory in memories:
            memory.sweep()
