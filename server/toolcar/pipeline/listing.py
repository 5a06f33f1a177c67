"""Tells a caller which tools it may use, or which of them fit a request."""

import asyncio
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from toolcar.context.handles import BUILT_IN
from toolcar.core.call import Caller
from toolcar.core.tool import Tool
from toolcar.pipeline.catalog import Catalog
from toolcar.pipeline.pipeline import Pipeline

if TYPE_CHECKING:
    from toolcar.context.tool_search import ToolIndex

_DEFAULT_MATCHES = 5

# Each is built by its catalog's first search, and goes with it.
_indexes: "WeakKeyDictionary[Catalog, ToolIndex]" = WeakKeyDictionary()


async def list_tools(
    pipeline: Pipeline, caller: Caller, format: str = "", query: str = "", limit: int = 0
) -> tuple[list[Tool], str]:
    """The tools, and their definitions in a provider's format. Raises FormatError."""
    catalog = pipeline.catalog

    def look() -> tuple[list[Tool], str]:
        tools = _choose(catalog, caller, query, limit)
        # Strict mode has a model write null for what it leaves out, which takes a repair.
        return tools, catalog.export(tuple(tools), format or "json-schema", pipeline.repairs)

    # The first export of a thousand tools takes long enough to hold up calls.
    return await asyncio.to_thread(look)


def _choose(catalog: Catalog, caller: Caller, query: str, limit: int) -> list[Tool]:
    """A built-in tool is listed whatever is asked, or a model could get a handle in vain."""
    visible = catalog.visible_to(caller)
    built_in = [tool for tool in visible if tool.origin == BUILT_IN]
    if query.strip():
        return _index(catalog).search(query, limit or _DEFAULT_MATCHES, caller.may_use) + built_in
    own = [tool for tool in visible if tool.origin != BUILT_IN][: limit or None]
    return sorted(own + built_in, key=lambda tool: tool.name)


def _index(catalog: Catalog) -> "ToolIndex":
    from toolcar.context.tool_search import ToolIndex

    if catalog not in _indexes:
        _indexes[catalog] = ToolIndex([t for t in catalog.tools.values() if t.origin != BUILT_IN])
    return _indexes[catalog]
