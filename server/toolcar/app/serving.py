"""The life of `toolcar serve`: load, listen, reload, drain."""

import asyncio
import contextlib
import os
import signal
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING

from toolcar.access.opening import Access, open_access
from toolcar.app.reloading import reload_on_demand
from toolcar.app.settings import Settings
from toolcar.app.sidecar import Sidecar, open_sidecar
from toolcar.core import log, processes
from toolcar.core.failure import needing_extra
from toolcar.core.tool import Tool
from toolcar.executors.python.warden_link import WardenLink
from toolcar.fronts.grpc.health import Health
from toolcar.fronts.grpc.server import GrpcFront

if TYPE_CHECKING:
    from toolcar.fronts.mcp.server import McpFront

# Beyond the longest timeout: for streams to wind down and the last answers to leave.
_DRAIN_MARGIN_SECONDS = 1.5


async def serve(
    folder: Path,
    settings: Settings,
    warden: WardenLink,
    on_ready: Callable[[list[str], list[Tool]], None],
) -> None:
    """Return after SIGTERM or SIGINT, once the calls in flight are answered."""
    stop = _cancel_on_signals()
    if os.getpid() == 1:
        _reap_orphans()
    health = Health()
    with contextlib.suppress(asyncio.CancelledError):
        async with contextlib.AsyncExitStack() as stack:
            stack.push_async_callback(health.stop)
            probes = await health.start(settings.health_listen)
            listening = [*settings.grpc_addresses, *filter(None, [settings.mcp.mcp_listen])]
            access = await stack.enter_async_context(open_access(settings.access, listening))
            sidecar = await stack.enter_async_context(
                open_sidecar(folder, settings, warden, serving=True)
            )
            mcp = _mcp_front(settings, sidecar, access)
            front = GrpcFront(sidecar.pipeline, sidecar.context, health, access.identify)
            access.on_revocation.append(front.renew_streams)
            addresses = await front.start(settings.grpc_addresses, access.grpc_credentials)
            drains: list[Callable[[float], Awaitable[None]]] = [front.drain]
            stack.push_async_callback(_drain, sidecar, health, drains)
            mcp_address = None
            if mcp:
                mcp_address = await mcp.start(stop)
                drains.append(mcp.drain)
            access.share_sockets(listening)

            async def announce_tools() -> None:
                if settings.grpc_addresses:
                    access.warn_of_unusable(sidecar.loaded.tools)
                await health.report(["", *front.services])
                if mcp:
                    await mcp.tools_changed()

            await announce_tools()
            processes.collect_garbage_rarely()
            tools = sorted(sidecar.loaded.tools, key=lambda tool: tool.name)
            listeners = {"listen": addresses, "health": probes, "mcp": mcp_address}
            log.info(
                "ready",
                **{name: value for name, value in listeners.items() if value is not None},
                tools=len(tools),
                state="shared" if settings.storage.state else "embedded",
                authenticates=access.identify is not None,
            )
            if settings.mcp.mcp_listen != "stdio":  # which has standard output to itself
                on_ready(addresses, tools)
            await reload_on_demand(sidecar, folder if settings.reload else None, announce_tools)
    log.info("stopped")


def _mcp_front(settings: Settings, sidecar: Sidecar, access: Access) -> "McpFront | None":
    if settings.mcp.mcp_listen is None:
        return None
    with needing_extra("mcp", "--mcp-listen"):
        from toolcar.fronts.mcp.server import McpFront
    return McpFront(settings.mcp, sidecar.pipeline, access)


async def _drain(
    sidecar: Sidecar, health: Health, drains: list[Callable[[float], Awaitable[None]]]
) -> None:
    log.info("draining")
    await health.report(())
    seconds = sidecar.longest_timeout + _DRAIN_MARGIN_SECONDS
    await asyncio.gather(*(drain(seconds) for drain in drains))


def _reap_orphans() -> None:
    """A container's first process inherits what `kubectl exec` and the like leave behind."""
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    asyncio.get_running_loop().call_later(1, _reap_orphans)


def _cancel_on_signals() -> Callable[[], None]:
    loop, task = asyncio.get_running_loop(), asyncio.current_task()
    assert task

    def stop() -> None:
        if not task.cancelling():
            task.cancel()
        # A second Ctrl-C does not wait. The warden then kills the workers.
        loop.add_signal_handler(signal.SIGINT, os._exit, 130)
        loop.add_signal_handler(signal.SIGTERM, lambda: None)

    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, stop)
    loop.add_signal_handler(signal.SIGHUP, lambda: None)
    return stop
