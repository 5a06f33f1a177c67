"""Serves the pipeline's tools over MCP, on the transport that the settings name."""

from collections.abc import Callable

from toolcar.access.opening import Access
from toolcar.core.failure import SetupError
from toolcar.fronts.mcp.http import HttpTransport
from toolcar.fronts.mcp.settings import McpSettings
from toolcar.fronts.mcp.stdio import StdioTransport
from toolcar.fronts.mcp.tools import ToolServer
from toolcar.pipeline.pipeline import Pipeline


class McpFront:
    def __init__(self, settings: McpSettings, pipeline: Pipeline, access: Access) -> None:
        self._pipeline = pipeline
        self._announced = pipeline.catalog
        self._tools = ToolServer(pipeline)
        self._transport: HttpTransport | StdioTransport
        if settings.mcp_listen != "stdio":
            self._transport = HttpTransport(self._tools, settings, access, pipeline.limits)
        elif access.identify is None:
            self._transport = StdioTransport(self._tools)
        else:
            raise SetupError(
                "--mcp-listen stdio carries no credentials, so it cannot authenticate its caller."
                " Serve MCP on HOST:PORT, or leave out the tokens, keys and --tls-client-ca."
            )

    async def start(self, on_closed: Callable[[], object]) -> str:
        """Return the address. `on_closed` ends the sidecar, for when stdio's client has gone."""
        return await self._transport.start(on_closed)

    async def tools_changed(self) -> None:
        if self._announced is not self._pipeline.catalog:
            self._announced = self._pipeline.catalog
            await self._tools.announce_change()
            await self._transport.announce_change()

    async def drain(self, seconds: float) -> None:
        """Take no new requests, and answer those in flight, for at most this long."""
        self._tools.drain()
        await self._transport.drain(seconds)
