"""Waits that end with the call."""

import asyncio

from toolcar.core.call import Call


async def pause(call: Call, seconds: float) -> None:
    """Raises Failure at the deadline, or when the caller leaves."""
    await call.wait(asyncio.create_task(asyncio.sleep(seconds)))
