"""Tries a call once more after a crash or an unreachable upstream, where that is safe."""

import random

from toolcar.core import log
from toolcar.core.call import Call, Proceed
from toolcar.core.codes import NOT_STARTED, ErrorCode
from toolcar.core.failure import Failure
from toolcar.guards.waiting import pause

_PASSING = ErrorCode.WORKER_CRASHED, ErrorCode.UPSTREAM_UNAVAILABLE
# Spread out, so that the calls of one outage do not all come back at once.
_PAUSE_SECONDS = 0.02, 0.08


async def second_try(call: Call, proceed: Proceed) -> bytes:
    try:
        return await proceed(call)
    except Failure as failure:
        delay = failure.retry_after or random.uniform(*_PAUSE_SECONDS)
        is_safe = failure.execution is NOT_STARTED or call.tool.side_effect_free
        if failure.code not in _PASSING or not is_safe or call.remaining < 2 * delay:
            raise
        first = failure
    log.info("retrying", tool=call.tool.name, code=first.code.name, trace_id=call.trace_id)
    started = None if first.execution is NOT_STARTED else call.started
    call.started = None
    try:
        await pause(call, delay)
        return await proceed(call)
    except Failure as failure:
        # A second try that never began adds nothing, and must not hide that the first did.
        had_no_room = failure.code in (ErrorCode.OVERLOADED, ErrorCode.RATE_LIMITED)
        if failure.execution is NOT_STARTED and (had_no_room or first.execution is not NOT_STARTED):
            raise first from None
        raise
    finally:
        call.started = call.started or started
