"""One attempt to own an idempotency key.

All talk with the store happens in a task of its own, so that a slow store cannot hold a call past
its deadline, and a call that has left still has its claim settled.
"""

import asyncio
import contextlib
import os
import time

from toolcar.core import log
from toolcar.guards import records
from toolcar.state.store import Records, StoreSilent, StoreUnavailable

_RENEWAL_SECONDS = 1.0
# If a live sidecar misses this, repeats hear "unknown" early. They still do not run.
_LEASE_SECONDS = 5.0
_SETTLING_SECONDS = 60.0
_RETRY_SECONDS = 0.25


class Claim:
    def __init__(
        self, store: Records, key: str, fingerprint: bytes, ttl: float, timeout: float
    ) -> None:
        self._store = store
        self._key = key
        self._fingerprint = fingerprint
        self._ttl = ttl
        # However short the ttl, a claim must not expire while its tool may be running.
        self._claim_ttl = ttl + timeout + _LEASE_SECONDS
        self._owner = os.urandom(records.OWNER_BYTES)
        loop = asyncio.get_running_loop()
        # None if the key is now ours, or else what the store has under it.
        self.answer: asyncio.Future[bytes | StoreUnavailable | None] = loop.create_future()
        self._ending: asyncio.Future[bytes | None] = loop.create_future()
        self.task = loop.create_task(self._keep())

    def end(self, outcome: bytes | None) -> None:
        """Store an outcome, or with None free the key. Only the first use counts."""
        if not self._ending.done():
            self._ending.set_result(outcome)

    async def _keep(self) -> None:
        answer: bytes | StoreUnavailable | None
        try:
            answer = await self._store.add(self._key, self._fresh(), self._claim_ttl)
        except StoreUnavailable as error:
            answer = error
        if not self.answer.done():
            self.answer.set_result(answer)
        if answer is None:
            await self._renew_until_the_end()
            await self._settle(self._ending.result())
        elif isinstance(answer, StoreSilent):
            await self._settle(None)

    async def _renew_until_the_end(self) -> None:
        while not (await asyncio.wait([self._ending], timeout=_RENEWAL_SECONDS))[0]:
            with contextlib.suppress(StoreUnavailable):
                await self._swap(self._fresh(), self._claim_ttl)

    async def _settle(self, outcome: bytes | None) -> None:
        give_up = time.monotonic() + _SETTLING_SECONDS
        while True:
            try:
                return await self._swap(outcome, self._ttl)
            except StoreUnavailable as error:
                if time.monotonic() > give_up:
                    log.error("an idempotency record could not be completed", reason=str(error))
                    return None
            await asyncio.sleep(_RETRY_SECONDS)

    async def _swap(self, value: bytes | None, ttl: float) -> None:
        # Only our own claim: a request that arrives late must not undo another's.
        await self._store.swap(self._key, records.owned_by(self._owner), value, ttl)

    def _fresh(self) -> bytes:
        return records.write_claim(self._owner, self._fingerprint, time.time() + _LEASE_SECONDS)
