"""Keys in Redis or Valkey that share an amount of room. `space.lua` keeps their accounts."""

import asyncio
import hashlib
import math
from importlib.resources import files
from typing import Any

from toolcar.state.batching import Batcher
from toolcar.state.link import SERVER, Command, Link
from toolcar.state.store import ENTRY_BYTES, no_room

# The number is the version of everything that is stored below it.
PREFIX = "toolcar:1:"
_SCRIPT = (files(__package__) / "space.lua").read_bytes()
_SCRIPT_ID = hashlib.sha1(_SCRIPT, usedforsecurity=False).hexdigest()

Answer = asyncio.Future[bytes | None]


class Space:
    """It serves as a Store, and as Records if it never evicts.

    Each space has its own accounts and its own queue, so none can crowd out another.
    """

    def __init__(self, link: Link, name: str, room: int, flag: str, *, evicts: bool) -> None:
        self._link = link
        self._batcher = Batcher(self._send, SERVER)
        self._prefix = f"{PREFIX}{name}:"
        self._accounts = f"{PREFIX}{name}-expiries", f"{PREFIX}{name}-sizes"
        self._limits = room, ENTRY_BYTES, int(evicts)
        self._flag = flag

    def peek(self, key: str) -> Answer:
        """Read a value without renewing it."""
        return self._batcher.ask(("GET", self._prefix + key))

    async def get(self, key: str, *, renew: float | None = None) -> bytes | None:
        value = await self.peek(key)
        if value is not None and renew is not None:
            await self._run("renew", key, ttl=renew)
        return value

    async def put(self, key: str, value: bytes, ttl: float) -> None:
        await self._run("put", key, value=value, ttl=ttl)

    def add(self, key: str, value: bytes, ttl: float) -> Answer:
        return self._run("add", key, value=value, ttl=ttl)

    def swap(self, key: str, prefix: bytes, value: bytes, ttl: float) -> asyncio.Future[None]:
        return self._run("swap", key, value=value, extra=prefix, ttl=ttl)

    def append(self, key: str, entry: bytes, keep: int, ttl: float) -> Answer:
        return self._run("append", key, value=entry, extra=b"%d" % keep, ttl=ttl)

    def delete(self, *keys: str) -> Answer:
        return self._run("delete", *keys)

    async def aclose(self) -> None:
        await self._batcher.aclose()

    def _run(
        self, operation: str, *keys: str, value: bytes = b"", extra: bytes = b"", ttl: float = 0
    ) -> asyncio.Future[Any]:
        names = *self._accounts, *(self._prefix + key for key in keys)
        arguments = operation, value, extra, math.ceil(ttl * 1000), *self._limits
        command: Command = ("EVALSHA", _SCRIPT_ID, len(names), *names, *arguments)
        return self._batcher.ask(command, len(value))

    async def _send(self, commands: list[Command]) -> list[Any]:
        # With every batch, so that a server that has restarted needs no second round trip.
        _, *answers = await self._link.send([("SCRIPT LOAD", _SCRIPT), *commands])
        return [no_room(self._flag) if isinstance(each, int) else each for each in answers]
