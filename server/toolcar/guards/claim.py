"""One attempt to own an idempotency key.

No call has to wait for the store, so a slow one cannot hold it past its deadline, and a call that
has left still has its claim settled.
"""

import asyncio
import os
import time

from toolcar.core import log
from toolcar.core.call import Call
from toolcar.guards import records
from toolcar.state.store import Records, StoreSilent, StoreUnavailable

_RENEWAL_SECONDS = 1.0
# If a live sidecar misses this, repeats hear "unknown" early. They still do not run.
_LEASE_SECONDS = 5.0
_SETTLING_SECONDS = 60.0
_RETRY_SECONDS = 0.25


class Claim:
    def __init__(self, store: Records, key: str, fingerprint: bytes, ttl: float) -> None:
        self._store = store
        self._key = key
        self._fingerprint = fingerprint
        self._ttl = ttl
        self._owner = os.urandom(records.OWNER_BYTES)
        self._loop = asyncio.get_running_loop()
        self._renewal: asyncio.TimerHandle | None = None

    async def take(self, call: Call) -> bytes | None:
        """None if the key is now ours until `end`, or else what the store has under it.

        Raises StoreUnavailable, or Failure if the call ends first.
        """
        # However short the ttl, a claim must not expire while its tool may be running.
        ttl = self._ttl + call.tool.settings.timeout + _LEASE_SECONDS
        try:
            earlier = await call.wait(self._store.add(self._key, self._fresh(), ttl))
        except BaseException as error:
            was_refused = isinstance(error, StoreUnavailable) and not isinstance(error, StoreSilent)
            if not was_refused:
                self.end(None)
            raise
        if earlier is None:
            self._renewal = self._loop.call_later(_RENEWAL_SECONDS, self._renew, ttl)
        return earlier

    def end(self, outcome: bytes | None) -> asyncio.Future[None]:
        """Store an outcome, or with None free the key. Returns the first try, which may fail."""
        if self._renewal:
            self._renewal.cancel()
        return self._settle(outcome, give_up=time.monotonic() + _SETTLING_SECONDS)

    def _renew(self, ttl: float) -> None:
        # A failure is only looked at: the next renewal makes up for it.
        self._swap(self._fresh(), ttl).add_done_callback(asyncio.Future.exception)
        self._renewal = self._loop.call_later(_RENEWAL_SECONDS, self._renew, ttl)

    def _settle(self, outcome: bytes | None, give_up: float) -> asyncio.Future[None]:
        def try_again_if_failed(attempt: asyncio.Future[None]) -> None:
            if error := attempt.exception():
                if time.monotonic() < give_up:
                    self._loop.call_later(_RETRY_SECONDS, self._settle, outcome, give_up)
                else:
                    log.error("an idempotency record could not be completed", reason=str(error))

        attempt = self._swap(b"", 0) if outcome is None else self._swap(outcome, self._ttl)
        attempt.add_done_callback(try_again_if_failed)
        return attempt

    def _swap(self, value: bytes, ttl: float) -> asyncio.Future[None]:
        # Only our own claim: a request that arrives late must not undo another's.
        return self._store.swap(self._key, records.owned_by(self._owner), value, ttl)

    def _fresh(self) -> bytes:
        return records.write_claim(self._owner, self._fingerprint, time.time() + _LEASE_SECONDS)
