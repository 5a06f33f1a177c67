"""The state of a sidecar on its own: records in SQLite, and the rest in memory."""

from __future__ import annotations

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from toolcar.core import log
from toolcar.state.batching import Batcher
from toolcar.state.memory import MemoryStore
from toolcar.state.memory_trails import MemoryTrails
from toolcar.state.settings import StateSettings
from toolcar.state.store import State, StoreUnavailable, Write
from toolcar.state.sweeping import sweeping

if TYPE_CHECKING:
    from toolcar.state.database import Database

T = TypeVar("T")


@contextlib.asynccontextmanager
async def open_embedded(settings: StateSettings, folder: Path | None) -> AsyncIterator[State]:
    """Without a folder, nothing is written to disk."""
    results = MemoryStore(settings.max_stored_bytes)
    runs = MemoryTrails(settings.max_run_bytes, settings.run_ttl)
    records = DiskRecords(folder, settings.max_idempotency_bytes)
    async with sweeping(results.sweep, runs.sweep), contextlib.aclosing(records):
        yield State(results, runs, records, records.secret)


class DiskRecords:
    """Hands requests to the database's thread, in batches."""

    def __init__(self, folder: Path | None, max_bytes: int) -> None:
        self._folder = folder
        self._max_bytes = max_bytes
        self._thread = ThreadPoolExecutor(1, "toolcar-state")
        self._batcher = Batcher(self._write, "the disk under XDG_STATE_HOME")
        self._secret = b""

    def add(self, key: str, value: bytes, ttl: float) -> asyncio.Future[bytes | None]:
        return self._batcher.ask(Write(key, value, ttl, None), len(value))

    def swap(self, key: str, prefix: bytes, value: bytes, ttl: float) -> asyncio.Future[None]:
        return self._batcher.ask(Write(key, value, ttl, prefix), len(value))

    async def secret(self) -> bytes:
        if not self._secret:
            try:
                secret = await self._in_thread(self._database.secret)
            except StoreUnavailable as error:
                log.warning("the state's secret lasts only until a restart", reason=str(error))
                secret = os.urandom(32)
            self._secret = self._secret or secret
        return self._secret

    async def aclose(self) -> None:
        await self._batcher.aclose()
        if "_database" in vars(self):
            await self._in_thread(self._database.close)
        self._thread.shutdown()

    @cached_property
    def _database(self) -> Database:
        from toolcar.state.database import Database

        return Database(self._folder, self._max_bytes)

    async def _write(self, writes: list[Write]) -> Sequence[object]:
        return await self._in_thread(self._database.write, writes)

    def _in_thread(self, method: Callable[..., T], *arguments: Any) -> asyncio.Future[T]:
        return asyncio.wrap_future(self._thread.submit(method, *arguments))
