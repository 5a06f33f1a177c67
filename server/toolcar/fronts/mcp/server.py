from collections.abc import Callable

from toolcar.access.opening import Access
from toolcar.fronts.mcp.settings import McpSettings
from toolcar.pipeline.pipeline import Pipeline


class McpFront:
    def __init__(self, settings: McpSettings, pipeline: Pipeline, access: Access) -> None:
        pass

    async def start(self, on_closed: Callable[[], object]) -> str:
        """Return the address. `on_closed` ends the sidecar, for when stdio's client has gone."""
        raise NotImplementedError

    async def tools_changed(self) -> None:
        pass

    async def drain(self, seconds: float) -> None:
        pass
