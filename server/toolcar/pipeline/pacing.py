"""Decides where work on a call's data runs, so that no input holds up other calls."""

import asyncio
from collections.abc import Callable
from typing import Any, TypeVar

from toolcar.core.call import Call, Offload

T = TypeVar("T")

# Each size is that of the input which, at its worst, takes about as long as its comment says.
_TINY_BYTES = 256  # half a millisecond
SMALL_BYTES = 4 * 1024  # 10 ms, with every repair and every violation
MEDIUM_BYTES = 128 * 1024  # 20 ms, in native code alone


class Pacer:
    def __init__(self, offload: Offload) -> None:
        self.offload = offload
        self._turn = asyncio.Lock()

    async def run(
        self, call: Call, size: int, limit: int, function: Callable[..., T], *arguments: Any
    ) -> T:
        """Run a function on the event loop, or in another process if `size` is over `limit`."""
        if size > limit:
            return await self.offload(call, function, *arguments)
        if size <= _TINY_BYTES:
            return function(*arguments)
        # One at a time, with a turn of the loop between them: a batch may hold 128.
        async with self._turn:
            await asyncio.sleep(0)
            if call.remaining <= 0:
                raise call.interruption()
            return function(*arguments)
