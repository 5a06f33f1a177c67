"""Frees what has expired in memory, also while no call comes."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable

_SWEEP_SECONDS = 1.0


@contextlib.asynccontextmanager
async def sweeping(*sweeps: Callable[[], None]) -> AsyncIterator[None]:
    async def repeat() -> None:
        while True:
            await asyncio.sleep(_SWEEP_SECONDS)
            for sweep in sweeps:
                sweep()

    sweeper = asyncio.create_task(repeat())
    try:
        yield
    finally:
        sweeper.cancel()
