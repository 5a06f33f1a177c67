"""Reloads the folder on SIGHUP and, if asked, when its files change."""

import asyncio
import signal
from collections.abc import Awaitable, Callable
from pathlib import Path

from toolcar.app.sidecar import Sidecar
from toolcar.core import log


async def reload_on_demand(
    sidecar: Sidecar, watched: Path | None, after_each: Callable[[], Awaitable[None]]
) -> None:
    asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, sidecar.request_reload)
    async with asyncio.TaskGroup() as tasks:
        if watched:
            tasks.create_task(_watch(watched, sidecar.may_have_changed))
        while await sidecar.may_have_changed.wait():
            sidecar.may_have_changed.clear()
            await sidecar.reload()
            await after_each()


async def _watch(folder: Path, changed: asyncio.Event) -> None:
    import watchfiles

    # The first, empty batch of events covers an edit made before the watch began.
    first = True
    try:
        async for events in watchfiles.awatch(folder, rust_timeout=500, yield_on_timeout=True):
            # Any event is a reason to look: a ConfigMap changes by moving a link to a folder.
            if events or first:
                changed.set()
            first = False
    except* (OSError, RuntimeError) as errors:  # Such as the system's limit on watches.
        hint = "the tools are still served; send SIGHUP to reload them"
        log.error("--reload cannot watch the folder", reason=str(errors.exceptions[0]), hint=hint)
