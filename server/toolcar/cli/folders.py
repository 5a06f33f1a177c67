"""Loads a tool folder for the length of one command."""

from __future__ import annotations

import asyncio
import contextlib
import tempfile
from collections.abc import AsyncIterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from toolcar.app.settings import Settings
from toolcar.core.call import Caller
from toolcar.core.failure import SetupError
from toolcar.core.tool import Tool
from toolcar.executors.python.warden_link import WardenLink

if TYPE_CHECKING:
    from toolcar.app.sidecar import Sidecar
    from toolcar.folder.upstreams.upstream import Flaw


def tools_of(folder: Path, flaws: list[Flaw] | None = None) -> Sequence[Tool]:
    """A folder's tools by name, to look at and not to call. Upstreams add to any `flaws`."""

    async def load() -> list[Tool]:
        async with _open(folder, Settings()) as sidecar:
            for upstream in sidecar.loaded.upstreams:
                if upstream.incomplete:
                    raise SetupError(
                        f"{upstream.place()}: the upstream `{upstream.name}` does not answer,"
                        " so its tools are unknown. Start it first."
                    )
                if flaws is not None and upstream.flaws:
                    flaws.extend(await upstream.flaws)
            return list(sidecar.pipeline.catalog.tools.values())

    return asyncio.run(load())


@contextlib.asynccontextmanager
async def serve_privately(folder: Path) -> AsyncIterator[str]:
    """Serve a folder to this user alone, with every scope, and give the address."""
    async with _open(folder, Settings(show_values=True)) as sidecar:
        from toolcar.fronts.grpc.health import Health
        from toolcar.fronts.grpc.server import GrpcFront

        scopes = frozenset(scope for tool in sidecar.loaded.tools for scope in tool.settings.scopes)

        async def as_the_owner(*_: object) -> Caller:
            return Caller(scopes=scopes)

        front = GrpcFront(sidecar.pipeline, sidecar.context, Health(), as_the_owner)
        with tempfile.TemporaryDirectory() as private:
            (address,) = await front.start([f"unix:{private}/s"], None)
            try:
                yield address
            finally:
                await front.drain(0)


def _open(folder: Path, settings: Settings) -> contextlib.AbstractAsyncContextManager[Sidecar]:
    # First, so that it starts while this process imports the rest.
    warden = WardenLink(settings.workers)
    from toolcar.app.sidecar import open_sidecar
    from toolcar.telemetry.logs import start_logging

    start_logging("text", "info")
    return open_sidecar(folder, settings, warden, serving=False)
