"""Stops a run that keeps making the same calls and getting the same results."""

from collections.abc import Awaitable

from xxhash import xxh3_64_digest

from toolcar.core.call import Call, Offload, Proceed
from toolcar.core.codes import LATER, NOT_STARTED, ErrorCode
from toolcar.core.failure import Failure
from toolcar.guards.fingerprints import of_long_call, of_short_call, run_key
from toolcar.state.store import Trails

_LONGEST_CYCLE = 8
# A run's trail has an entry for each call that ended: half is the call, and half its result.
HALF = 8
_ENTRY = 2 * HALF


class Loops:
    def __init__(self, trails: Trails, offload: Offload, repeats: int) -> None:
        self._trails = trails
        self._offload = offload
        self._repeats = repeats
        self._keep = _ENTRY * _LONGEST_CYCLE * repeats

    def __call__(self, call: Call, proceed: Proceed) -> Awaitable[bytes]:
        return self._watch(call, proceed) if call.run_id else proceed(call)

    async def _watch(self, call: Call, proceed: Proceed) -> bytes:
        key = call.run_key or run_key(call)
        if call.tool.settings.pollable:
            # The run is waiting, so what it does between polls is no loop either.
            await self._trails.clear(key)
            return await proceed(call)
        asked = of_short_call(call, xxh3_64_digest)
        asked = asked or await of_long_call(call, self._offload, xxh3_64_digest)
        if (trail := await self._trails.read(key)) and is_loop(trail, asked, self._repeats):
            raise Failure(ErrorCode.LOOP_DETECTED)
        try:
            result = await proceed(call)
        except Failure as failure:
            if _is_an_answer(failure):
                error = f"{failure.code.name} {failure.reason} {failure.message}".encode()
                await self._trails.append(key, asked + xxh3_64_digest(error), self._keep)
            raise
        await self._trails.append(key, asked + xxh3_64_digest(result), self._keep)
        return result


def is_loop(trail: bytes, asked: bytes, repeats: int) -> bool:
    """Whether the trail ends in `repeats` equal rounds, of which this call is a part."""
    last = trail.rfind(asked)
    if last < 0 or trail.count(trail[last : last + _ENTRY]) < repeats:
        return False
    newest_first = [trail[end - _ENTRY : end] for end in range(len(trail), 0, -_ENTRY)]
    for length in range(1, len(newest_first) // repeats + 1):
        # Sorted, because the calls of a batch end in any order.
        first, *others = (
            sorted(newest_first[start : start + length])
            for start in range(0, length * repeats, length)
        )
        calls = {entry[:HALF] for entry in first}
        one_result_each = len(calls) == len(set(first))
        if asked in calls and one_result_each and all(other == first for other in others):
            return True
    return False


def _is_an_answer(failure: Failure) -> bool:
    """To repeat a call that the tool never saw, or asked to see again later, is no loop."""
    return (
        failure.execution is not NOT_STARTED
        and failure.next_action is not LATER
        and failure.code is not ErrorCode.CANCELLED
    )
