"""The one interface to state, embedded or shared."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

# What an entry is taken to cost besides its key and value.
ENTRY_BYTES = 256


class StoreUnavailable(Exception):
    """The store could not be reached in time, or has no room. The text is safe to log."""


class StoreSilent(StoreUnavailable):
    """The request was sent and not answered, so it may yet take effect."""


class Store(Protocol):
    """Values that expire. When it is full, the oldest make room."""

    async def get(self, key: str, *, renew: float | None = None) -> bytes | None:
        """With `renew`, the value is kept for that many seconds from now."""

    async def put(self, key: str, value: bytes, ttl: float) -> None: ...


class Trails(Protocol):
    """The recent past of runs. It never fails, and forgets rather than keep a call waiting."""

    async def read(self, key: str) -> bytes: ...

    async def append(self, key: str, entry: bytes, keep: int) -> bytes:
        """Add to a trail and cut it to its last `keep` bytes. Return what is left."""

    async def clear(self, *keys: str) -> None: ...


class Records(Protocol):
    """Values that last until they expire, whatever happens to the sidecar.

    A request goes ahead whether or not it is awaited, and swaps are applied in their order.
    """

    def add(self, key: str, value: bytes, ttl: float) -> asyncio.Future[bytes | None]:
        """Put the value unless the key has one, which is the answer. Without room it refuses."""

    def swap(self, key: str, prefix: bytes, value: bytes, ttl: float) -> asyncio.Future[None]:
        """Replace the value if it starts with `prefix`. A ttl of 0 deletes it. It needs no room."""


class Write(NamedTuple):
    """A request to Records: a swap, or without a prefix an add."""

    key: str
    value: bytes
    ttl: float
    prefix: bytes | None


@dataclass(frozen=True, slots=True)
class State:
    results: Store
    runs: Trails
    records: Records
    # A random key that restarts and replicas share. May raise StoreUnavailable.
    secret: Callable[[], Awaitable[bytes]]


def no_room(setting: str) -> StoreUnavailable:
    return StoreUnavailable(f"the store has no room; raise {setting}")
