"""The one interface to state, embedded or shared."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Protocol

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

    async def add(self, key: str, value: bytes, ttl: float) -> bytes | None:
        """Put the value unless the key has one. Return the one that it had."""

    async def delete(self, key: str) -> None: ...


class Trails(Protocol):
    """The recent past of runs. It never fails, and forgets rather than keep a call waiting."""

    async def read(self, key: str) -> bytes: ...

    async def append(self, key: str, entry: bytes, keep: int) -> bytes:
        """Add to a trail and cut it to its last `keep` bytes. Return what is left."""

    async def clear(self, *keys: str) -> None: ...


class Records(Protocol):
    """Values that last until they expire, whatever happens to the sidecar."""

    async def add(self, key: str, value: bytes, ttl: float) -> bytes | None:
        """As `Store.add`, but when there is no room it refuses."""

    async def swap(self, key: str, prefix: bytes, value: bytes | None, ttl: float) -> None:
        """Replace or delete the value if it starts with `prefix`. There is always room."""


@dataclass(frozen=True, slots=True)
class State:
    results: Store
    runs: Trails
    records: Records
    # A random key that restarts and replicas share. May raise StoreUnavailable.
    secret: Callable[[], Awaitable[bytes]]


def no_room(setting: str) -> StoreUnavailable:
    return StoreUnavailable(f"the store has no room; raise {setting}")
