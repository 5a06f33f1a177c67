"""State that replicas share, in Redis or Valkey."""

import contextlib
import os
from collections.abc import AsyncIterator, Awaitable, Callable

from toolcar.state.batching import Batcher
from toolcar.state.link import SERVER, Command, Link
from toolcar.state.memory_trails import MemoryTrails
from toolcar.state.settings import StateSettings
from toolcar.state.shared_trails import SharedTrails
from toolcar.state.space import PREFIX, Space
from toolcar.state.store import State
from toolcar.state.sweeping import sweeping


@contextlib.asynccontextmanager
async def open_shared(url: str, settings: StateSettings) -> AsyncIterator[State]:
    async with contextlib.aclosing(Link(url)) as link:
        results = Space(
            link, "result", settings.max_stored_bytes, "--max-stored-bytes", evicts=True
        )
        runs = Space(link, "run", settings.max_run_bytes, "--max-run-bytes", evicts=True)
        records = Space(
            link, "record", settings.max_idempotency_bytes, "--max-idempotency-bytes", evicts=False
        )
        own_runs = MemoryTrails(settings.max_run_bytes, settings.run_ttl)
        async with sweeping(own_runs.sweep), contextlib.aclosing(records):
            yield State(results, SharedTrails(runs, own_runs, settings), records, _secret_of(link))


def _secret_of(link: Link) -> Callable[[], Awaitable[bytes]]:
    secret, key = b"", f"{PREFIX}secret"
    batcher = Batcher[Command](link.send, SERVER)

    async def read() -> bytes:
        nonlocal secret
        if not secret:
            offer = os.urandom(32)
            await batcher.ask(("SET", key, offer, "NX"))
            secret = await batcher.ask(("GET", key)) or offer
        return secret

    return read
