"""Ends a run in which the model keeps writing invalid calls."""

import os
from collections.abc import Awaitable

from toolcar.core.call import Call, Proceed
from toolcar.core.codes import MODEL, NOT_STARTED, ErrorCode
from toolcar.core.failure import Failure
from toolcar.guards import fingerprints
from toolcar.state.store import Trails

# A trail holds a mark for each attempt that failed. Unknown tools share the one with no name.
_MARK = 8
# Each call of a batch writes the same mark, so an attempt may take this many.
_MARKS_PER_ATTEMPT = 1024


class RetryBudget:
    def __init__(self, trails: Trails, retries: int) -> None:
        self._trails = trails
        self._retries = retries
        self._keep = _MARK * _MARKS_PER_ATTEMPT * (retries + 1)

    def __call__(self, call: Call, proceed: Proceed) -> Awaitable[bytes]:
        return self._count(call, proceed) if call.run_id else proceed(call)

    async def _count(self, call: Call, proceed: Proceed) -> bytes:
        run = fingerprints.run_key(call)
        try:
            result = await proceed(call)
        except Failure as failure:
            if _is_invalid(call, failure):
                key = f"{run}/{call.tool.name if call.resolved else ''}"
                raise self._charge(failure, await self._attempts(key, call)) from None
            if call.valid_arguments is not None:
                await self._trails.clear(f"{run}/{call.tool.name}", f"{run}/")
            raise
        await self._trails.clear(f"{run}/{call.tool.name}", f"{run}/")
        return result

    async def _attempts(self, key: str, call: Call) -> int:
        """How many attempts in a row have failed, with this one."""
        batch = call.batch_id
        mark = fingerprints.digest(batch.encode())[:_MARK] if batch else os.urandom(_MARK)
        trail = await self._trails.append(key, mark, self._keep)
        return len(set(memoryview(trail).cast("Q")))  # "Q" is as wide as a mark.

    def _charge(self, failure: Failure, attempts: int) -> Failure:
        left = self._retries + 1 - attempts
        if left > 0:
            failure.retries_left = left
            return failure
        # What was wrong stays in the error, for whoever debugs the run.
        return Failure(
            ErrorCode.RETRIES_EXHAUSTED,
            violations=failure.violations,
            retries_left=0,
            log={**failure.log, "last_code": failure.code.name},
        )


def _is_invalid(call: Call, failure: Failure) -> bool:
    if failure.fault is not MODEL:
        return False
    # A Pydantic tool's own validators run in its worker, after the front has passed the call.
    by_validator = failure.execution is NOT_STARTED and bool(failure.violations)
    return call.valid_arguments is None or by_validator
