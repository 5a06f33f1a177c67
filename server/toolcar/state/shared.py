"""State that replicas share, in Redis or Valkey."""

import contextlib
import math
import os
from collections.abc import AsyncIterator, Awaitable, Callable
from importlib.resources import files

from toolcar.state.link import Link
from toolcar.state.settings import StateSettings
from toolcar.state.shared_trails import SharedTrails
from toolcar.state.store import ENTRY_BYTES, State, Trails, no_room

# The number is the version of everything that is stored below it.
_PREFIX = "toolcar:1:"


class Space:
    """Keys that share an amount of room. It serves as a Store, and as Records if it never evicts.

    Each space keeps its own accounts, so none can crowd out another.
    """

    def __init__(self, link: Link, name: str, room: int, flag: str, *, evicts: bool) -> None:
        self._link = link
        self._script = link.client.register_script((files(__package__) / "space.lua").read_text())
        self._prefix = f"{_PREFIX}{name}:"
        self._accounts = [f"{_PREFIX}{name}-expiries", f"{_PREFIX}{name}-sizes"]
        self._limits = [room, ENTRY_BYTES, int(evicts)]
        self._flag = flag

    async def get(self, key: str, *, renew: float | None = None) -> bytes | None:
        value: bytes | None = await self._link.ask(
            lambda: self._link.client.get(self._prefix + key)
        )
        if value is not None and renew is not None:
            await self._run("renew", key, ttl=renew)
        return value

    async def put(self, key: str, value: bytes, ttl: float) -> None:
        await self._run("put", key, value=value, ttl=ttl)

    async def add(self, key: str, value: bytes, ttl: float) -> bytes | None:
        return await self._run("add", key, value=value, ttl=ttl)

    async def append(self, key: str, entry: bytes, keep: int, ttl: float) -> bytes | None:
        return await self._run("append", key, value=entry, extra=b"%d" % keep, ttl=ttl)

    async def swap(self, key: str, prefix: bytes, value: bytes | None, ttl: float) -> None:
        operation = "release" if value is None else "swap"
        await self._run(operation, key, value=value or b"", extra=prefix, ttl=ttl)

    async def delete(self, *keys: str) -> None:
        await self._run("delete", *keys)

    async def _run(
        self, operation: str, *keys: str, value: bytes = b"", extra: bytes = b"", ttl: float = 0
    ) -> bytes | None:
        first, *others = (self._prefix + key for key in keys)
        arguments: list[str | bytes | int] = [operation, value, extra, math.ceil(ttl * 1000)]
        arguments += self._limits
        answer: bytes | int | None = await self._link.ask(
            lambda: self._script([first, *self._accounts, *others], arguments)
        )
        if isinstance(answer, int):
            raise no_room(self._flag)
        return answer


def _secret_of(link: Link) -> Callable[[], Awaitable[bytes]]:
    secret, key = b"", f"{_PREFIX}secret"

    async def read() -> bytes:
        nonlocal secret
        if not secret:
            offer = os.urandom(32)
            await link.ask(lambda: link.client.set(key, offer, nx=True))
            secret = await link.ask(lambda: link.client.get(key)) or offer
        return secret

    return read


@contextlib.asynccontextmanager
async def open_shared(url: str, settings: StateSettings, own_runs: Trails) -> AsyncIterator[State]:
    async with contextlib.aclosing(Link(url)) as link:
        results = Space(
            link, "result", settings.max_stored_bytes, "--max-stored-bytes", evicts=True
        )
        runs = Space(link, "run", settings.max_run_bytes, "--max-run-bytes", evicts=True)
        records = Space(
            link, "record", settings.max_idempotency_bytes, "--max-idempotency-bytes", evicts=False
        )
        async with contextlib.aclosing(SharedTrails(runs, own_runs, settings)) as trails:
            yield State(results, trails, records, _secret_of(link))
