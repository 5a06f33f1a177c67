"""Loads the tools of each `[upstreams.NAME]` table. Each kind is a module with a `load`."""

import importlib

from toolcar.core.failure import SetupError, needing_extra
from toolcar.core.tool import Tool
from toolcar.folder.upstreams.upstream import Upstream, secret_variables

__all__ = ["Upstream", "load_upstream", "secret_variables"]

_KINDS = ("grpc", "openapi", "sql")


async def load_upstream(upstream: Upstream) -> list[Tool]:
    kind = str(upstream.config.upstreams[upstream.name].get("kind")).lower()
    if kind not in _KINDS:
        raise SetupError(f"{upstream.place('kind')}: `kind` must be one of: {', '.join(_KINDS)}")
    with needing_extra(kind, f"{upstream.place('kind')}: this kind of upstream"):
        module = importlib.import_module(f"{__name__}.{kind}")
    tools: list[Tool] = await module.load(upstream)
    return tools
