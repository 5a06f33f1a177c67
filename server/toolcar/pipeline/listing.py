"""Tells a caller which tools it may use."""

import asyncio

from toolcar.core.call import Caller
from toolcar.core.tool import Tool
from toolcar.pipeline.pipeline import Pipeline


async def list_tools(
    pipeline: Pipeline, caller: Caller, format: str = "", query: str = "", limit: int = 0
) -> tuple[list[Tool], str]:
    """The tools, and their definitions in a provider's format. Raises FormatError."""
    catalog = pipeline.catalog

    def look() -> tuple[list[Tool], str]:
        tools = catalog.visible_to(caller)[: limit or None]
        # Strict mode has a model write null for what it leaves out, which takes a repair.
        return tools, catalog.export(tuple(tools), format or "json-schema", pipeline.repairs)

    # The first export of a thousand tools takes long enough to hold up calls.
    return await asyncio.to_thread(look)
