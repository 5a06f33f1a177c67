"""Decides where and when work on a call's data runs, so that no input holds up other calls."""

import asyncio
import time
from collections import OrderedDict, deque
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from toolcar.core.call import Call, Offload

T = TypeVar("T")

# Each size is that of the input which, at its worst, takes about as long as its comment says.
TINY_BYTES = 256  # half a millisecond
SMALL_BYTES = 4 * 1024  # 10 ms, with every repair and every violation
MEDIUM_BYTES = 128 * 1024  # 20 ms, in native code alone

# Even tiny calls add up, once this many in one pass of the event loop have been malformed.
_MOST_MISTAKES_AT_ONCE = 8
# Another call needs a dozen passes of the loop, so after a long turn the loop gets a rest.
_LONG_TURN_SECONDS = 0.001
_LONGEST_REST_SECONDS = 0.005
# With less left after a long wait, a call would use up its turn and then not be started.
_AMPLE_SECONDS = 0.5


class Pacer:
    """Gives out one turn in each pass of the event loop, to each line of waiting work in turn."""

    def __init__(self, offload: Offload) -> None:
        self.offload = offload
        # While this is set, a new call should wait for a `turn`.
        self.strained = False
        self._mistakes = 0
        self._lines: OrderedDict[Hashable, deque[asyncio.Future[None]]] = OrderedDict()
        self._giving_turns = False

    async def run(
        self, call: Call, size: int, limit: int, function: Callable[..., T], *arguments: Any
    ) -> T:
        """Run a function on the event loop, or in another process if `size` is over `limit`."""
        if size > TINY_BYTES:
            # Handing work to another process copies it, which takes a turn too.
            await call.wait(self.turn((call.name, size.bit_length())))
            if call.awaits_reading and call.is_too_late(_AMPLE_SECONDS):
                raise call.interruption()
        if size > limit:
            return await self.offload(call, function, *arguments)
        return function(*arguments)

    def note_mistake(self) -> None:
        """A call was repaired or refused, which costs many times what a good one does."""
        if not self._mistakes:
            asyncio.get_running_loop().call_soon(self._forget_mistakes)
        self._mistakes += 1
        self.strained = self._mistakes >= _MOST_MISTAKES_AT_ONCE

    def turn(self, line: Hashable) -> asyncio.Future[None]:
        loop = asyncio.get_running_loop()
        if line not in self._lines:
            self._lines[line] = deque()
            self._lines.move_to_end(line, last=False)
        turn = loop.create_future()
        self._lines[line].append(turn)
        if not self._giving_turns:
            self._giving_turns = True
            loop.call_soon(self._give_turn)
        return turn

    def _forget_mistakes(self) -> None:
        self._mistakes, self.strained = 0, False

    def _give_turn(self) -> None:
        while self._lines:
            line, turns = self._lines.popitem(last=False)
            turn = turns.popleft()
            if turns:
                self._lines[line] = turns
            if not turn.done():
                turn.set_result(None)
                turn.get_loop().call_soon(self._end_turn, time.monotonic())
                return
        self._giving_turns = False

    def _end_turn(self, began: float) -> None:
        seconds = time.monotonic() - began
        if self._lines and seconds > _LONG_TURN_SECONDS:
            rest = min(max(seconds / 2, _LONG_TURN_SECONDS), _LONGEST_REST_SECONDS)
            asyncio.get_running_loop().call_later(rest, self._give_turn)
        else:
            self._give_turn()
