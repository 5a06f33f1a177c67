"""Sends work to a side process, where the tokenizer lives and no tool call waits for it."""

import math
import time
from collections.abc import Callable
from typing import Any, TypeVar

from toolcar.core.call import Call, Offload
from toolcar.core.codes import ErrorCode
from toolcar.core.failure import Failure

T = TypeVar("T")

_LONGEST_SECONDS = 60
_MOST_PENDING = 512


class Jobs:
    def __init__(self, offload: Offload) -> None:
        self._offload = offload
        self._pending = 0

    async def run(
        self, function: Callable[..., T], *arguments: Any, deadline: float = math.inf
    ) -> T:
        """Raises Failure. Each function has a queue of its own."""
        if self._pending >= _MOST_PENDING:
            raise Failure(ErrorCode.OVERLOADED)
        deadline = min(deadline, time.monotonic() + _LONGEST_SECONDS)
        self._pending += 1
        try:
            stand_in = Call("", "", deadline=deadline, hurried=True)
            return await self._offload(stand_in, function, *arguments)
        finally:
            self._pending -= 1
