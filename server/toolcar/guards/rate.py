"""Keeps a tool within its `rate_limit`."""

import time
from collections import defaultdict, deque
from collections.abc import Awaitable

from toolcar.core.call import Call, Proceed
from toolcar.core.codes import ErrorCode
from toolcar.core.failure import Failure
from toolcar.guards.waiting import pause

_YEAR = 365 * 86_400.0


class Rate:
    """A sliding window: a token bucket would let twice the quota start in one second."""

    def __init__(self) -> None:
        # By tool, the times of recent and promised starts, in order.
        self._starts: defaultdict[str, deque[float]] = defaultdict(deque)

    def __call__(self, call: Call, proceed: Proceed) -> Awaitable[bytes]:
        rate = call.tool.settings.rate_limit
        return proceed(call) if rate is None else self._in_time(call, proceed, rate)

    async def _in_time(self, call: Call, proceed: Proceed, rate: float) -> bytes:
        starts, now = self._starts[call.tool.name], time.monotonic()
        # A whole number may start at once. A fraction is spaced evenly.
        burst, window = (int(rate), 1.0) if rate % 1 == 0 else (1, 1 / rate)
        while starts and starts[0] <= now - window:
            starts.popleft()
        start = starts[-burst] + window if len(starts) >= burst else now
        wait = start - now
        # The other half of its time is for the tool.
        if wait > max(call.remaining / 2, 0):
            hint = f"raise `rate_limit` in [tools.{call.tool.name}]"
            raise Failure(ErrorCode.RATE_LIMITED, retry_after=min(wait, _YEAR), log={"hint": hint})
        starts.append(start)
        if wait > 0:
            await pause(call, wait)
        return await proceed(call)
