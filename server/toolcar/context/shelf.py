"""Keeps each caller's whole results and documents under their handles."""

import asyncio
import hashlib
import hmac
import itertools
from collections.abc import Awaitable, Callable, Iterable, Mapping

from toolcar.context import handles
from toolcar.core.call import Caller
from toolcar.state.store import State, no_room

# Part of each key, so that another version's entries are never misread.
_VERSION = 1
_AT_ONCE = 32
# Hashing this much takes under a millisecond.
_QUICK_BYTES = 256 * 1024


class Shelf:
    """Every method may raise StoreUnavailable."""

    def __init__(self, state: State, ttl: float) -> None:
        self._state = state
        self._ttl = ttl

    async def key_of(self, caller: Caller) -> bytes:
        return hmac.digest(await self._state.secret(), b"handles:" + _owner(caller), "sha256")

    async def get(self, caller: Caller, handle: str) -> bytes | None:
        """Reading renews it."""
        return await self._state.results.get(_place(caller, handle), renew=self._ttl)

    async def put(self, caller: Caller, content: bytes) -> str:
        key = await self.key_of(caller)
        if len(content) > _QUICK_BYTES:
            handle = await asyncio.to_thread(handles.mint, key, content)
        else:
            handle = handles.mint(key, content)
        await self._state.results.put(_place(caller, handle), content, self._ttl)
        return handle

    async def put_all(self, caller: Caller, contents: Mapping[str, bytes]) -> None:
        """Store contents under the handles that were minted for them."""
        store = self._state.results
        await _each(contents, lambda h: store.put(_place(caller, h), contents[h], self._ttl))
        # In a store that is too small, the last will have pushed out the first.
        if len(contents) > 1 and await self.renew(caller, contents):
            raise no_room("--max-stored-bytes")

    async def renew(self, caller: Caller, wanted: Iterable[str]) -> int:
        """Return how many of the handles lead nowhere."""

        async def is_gone(handle: str) -> bool:
            return await self.get(caller, handle) is None

        return (await _each(wanted, is_gone)).count(True)


async def _each(items: Iterable[str], action: Callable[[str], Awaitable[object]]) -> list[object]:
    """A few at a time, so that neither the store nor the event loop is swamped."""
    results: list[object] = []
    pending = iter(items)
    while group := list(itertools.islice(pending, _AT_ONCE)):
        results += await asyncio.gather(*map(action, group))
    return results


def _owner(caller: Caller) -> bytes:
    return hashlib.sha256(caller.id.encode(errors="surrogatepass")).digest()


def _place(caller: Caller, handle: str) -> str:
    return f"stored:{_VERSION}:{_owner(caller)[:16].hex()}:{handle}"
