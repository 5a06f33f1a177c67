"""An event loop for a blocking worker, whose handler may hand back a coroutine.

A plain decorator around an `async def` either runs the coroutine itself, which it cannot do inside
a running loop, or returns it. Only a call tells which, so both get a blocking worker.
"""

import asyncio
import inspect
from typing import Any

from toolcar.worker.channel import Channel

# Kept between calls, since a client that a module holds belongs to the loop that first used it.
_loop: asyncio.AbstractEventLoop | None = None


def settled(result: Any) -> Any:
    """A handler's result, awaited if it must be."""
    global _loop
    if not inspect.isawaitable(result):
        return result
    # A future, as from `asyncio.shield`, has a loop already.
    loop = result.get_loop() if asyncio.isfuture(result) else _loop or asyncio.new_event_loop()
    _loop = _loop or loop
    task = asyncio.ensure_future(result, loop=loop)
    try:
        return loop.run_until_complete(task)
    finally:
        if task.cancel():  # The deadline interrupted the loop, and the task's `finally` is to run.
            loop.run_until_complete(asyncio.wait([task]))


def run_leftovers_until_called(channel: Channel) -> None:
    """Tasks that a call left behind go on while the worker is idle."""
    if _loop and not channel.received:
        _loop.add_reader(channel.fileno(), _loop.stop)
        _loop.run_forever()
        _loop.remove_reader(channel.fileno())
