"""Runs the calls that share an idempotency key once, and gives them all its outcome."""

import asyncio
import time
from collections.abc import Awaitable

from toolcar.core.call import Call, Offload, Proceed
from toolcar.core.codes import FINISHED, LATER, NOT_STARTED, UNKNOWN, ErrorCode
from toolcar.core.failure import Failure
from toolcar.guards import records
from toolcar.guards.claim import Claim
from toolcar.guards.fingerprints import of_long_call, of_short_call, scoped
from toolcar.guards.waiting import pause
from toolcar.state.store import Records, StoreUnavailable

_FIRST_POLL_SECONDS = 0.005
_LONGEST_POLL_SECONDS = 0.1
# How long an answer waits for its record to be stored, and how far past the deadline.
_STORING_SECONDS = 1.0
_OVERTIME_SECONDS = 0.02

_CUT_SHORT = "An earlier call with this key was cut short, and its outcome is not known."
_UNFINISHED = "An earlier call with this key has no outcome yet."

# A key and a fingerprint.
_Line = tuple[str, bytes]
# What a call tells the next in line: the record, or None if it must find out for itself.
_Handover = asyncio.Future[bytes | None]


class Idempotency:
    def __init__(self, store: Records, offload: Offload, ttl: float) -> None:
        self._store = store
        self._offload = offload
        self._ttl = ttl
        # Equal calls in this process stand in line, so that only one at a time asks the store.
        # This has the last of each line.
        self._lines: dict[_Line, _Handover] = {}

    def __call__(self, call: Call, proceed: Proceed) -> Awaitable[bytes]:
        return self._once(call, proceed) if call.idempotency_key else proceed(call)

    async def _once(self, call: Call, proceed: Proceed) -> bytes:
        key = scoped(call, call.idempotency_key)
        fingerprint = of_short_call(call, across_fronts=True)
        fingerprint = fingerprint or await of_long_call(call, self._offload, across_fronts=True)
        line = key, fingerprint
        ahead = self._lines.get(line)
        own = self._lines[line] = asyncio.get_running_loop().create_future()
        stored = None
        try:
            if ahead:
                try:
                    stored = await call.wait(asyncio.shield(ahead))
                except Failure as failure:
                    raise _while_another_runs(failure) from None
            found = stored or await self._claim(call, key, fingerprint)
            if isinstance(found, Claim):
                stored, outcome = await _run(call, proceed, found, fingerprint)
            else:
                stored, outcome = found, _outcome_in(found)
        finally:
            if ahead and not ahead.done():
                ahead.add_done_callback(lambda _: self._leave(line, own, ahead.result()))
            else:
                self._leave(line, own, stored)
        return _deliver(outcome)

    def _leave(self, line: _Line, own: _Handover, stored: bytes | None) -> None:
        own.set_result(stored)
        if self._lines[line] is own:
            del self._lines[line]

    async def _claim(self, call: Call, key: str, fingerprint: bytes) -> Claim | bytes:
        """Own the key, or wait until its owner has ended or died and return that record."""
        delay, taken = _FIRST_POLL_SECONDS, False
        while True:
            try:
                if taken:
                    await pause(call, delay)
                    delay = min(2 * delay, _LONGEST_POLL_SECONDS)
                found = await self._ask(call, key, fingerprint)
            except Failure as failure:
                raise (_while_another_runs(failure) if taken else failure) from None
            if isinstance(found, Claim):
                return found
            record = records.read(found)
            if record.fingerprint != fingerprint:
                raise Failure(ErrorCode.IDEMPOTENCY_CONFLICT)
            if record.outcome is not None or record.alive_until < time.time():
                return found
            taken = True

    async def _ask(self, call: Call, key: str, fingerprint: bytes) -> Claim | bytes:
        claim = Claim(self._store, key, fingerprint, self._ttl)
        try:
            return await claim.take(call) or claim
        except StoreUnavailable as error:
            message = "The store of idempotency keys is not available."
            hint = {"hint": str(error)}
            raise Failure(ErrorCode.UPSTREAM_UNAVAILABLE, message, log=hint) from None


async def _run(
    call: Call, proceed: Proceed, claim: Claim, fingerprint: bytes
) -> tuple[bytes | None, bytes | Failure]:
    """Run the call and settle its claim. Returns the record, if one is kept, and the outcome."""
    outcome: bytes | Failure
    try:
        outcome = await proceed(call)
    except Failure as failure:
        outcome = failure
    except BaseException:
        claim.end(records.write_outcome(fingerprint, _cut_short()))
        raise
    stored = None if _may_repeat(call, outcome) else records.write_outcome(fingerprint, outcome)
    patience = min(max(call.remaining, 0) + _OVERTIME_SECONDS, _STORING_SECONDS)
    await asyncio.wait([claim.end(stored)], timeout=patience)
    return stored, outcome


def _may_repeat(call: Call, outcome: bytes | Failure) -> bool:
    if not isinstance(outcome, Failure):
        return False
    abandoned = outcome.code is ErrorCode.CANCELLED and call.tool.side_effect_free
    # Kept, "try again later" would be the answer for as long as the key lasts.
    put_off = outcome.next_action is LATER and (
        outcome.execution is FINISHED or call.tool.side_effect_free
    )
    return outcome.execution is NOT_STARTED or abandoned or put_off


def _outcome_in(stored: bytes) -> bytes | Failure:
    outcome = records.read(stored).outcome
    return _cut_short() if outcome is None else outcome


def _deliver(outcome: bytes | Failure) -> bytes:
    if isinstance(outcome, Failure):
        raise outcome
    return outcome


def _cut_short() -> Failure:
    return Failure(ErrorCode.WORKER_CRASHED, _CUT_SHORT, UNKNOWN)


def _while_another_runs(failure: Failure) -> Failure:
    """This call did not start, but the one with the same key may have."""
    timed_out = failure.code is ErrorCode.OVERLOADED
    code = ErrorCode.DEADLINE_EXCEEDED if timed_out else failure.code
    return Failure(code, _UNFINISHED, UNKNOWN, log=failure.log)
