"""The one interface to state, embedded or shared."""

from typing import Protocol


class StoreUnavailable(Exception):
    """The store could not be reached in time, or has no room."""


class Store(Protocol):
    async def get(self, key: str, *, renew: float | None = None) -> bytes | None:
        """With `renew`, the value is kept for that many seconds from now."""

    async def put(self, key: str, value: bytes, ttl: float) -> None: ...

    async def add(self, key: str, value: bytes, ttl: float) -> bytes | None:
        """Put the value unless the key has one. Return the one that it had."""

    async def delete(self, key: str) -> None: ...
