"""The same tools on the official MCP SDK or on FastMCP: stateless JSON, uvloop, no logging."""

import sys
from typing import Annotated, Any

import uvicorn
from pydantic import BaseModel, Field

Key = Annotated[str, Field(min_length=1, max_length=64)]
Days = Annotated[int, Field(ge=1, le=365)]
PADDING = {f"field_{n}": "x" * 2000 for n in range(500)}


class Summary(BaseModel):
    resource_key: str
    window_days: int
    summary_state: str


class Item(BaseModel):
    sku: Annotated[str, Field(min_length=1)]
    quantity: Annotated[int, Field(ge=1)]
    price: float
    tags: list[str] = []


class Count(BaseModel):
    count: int


def summary(resource_key: Key, window_days: Days = 30) -> Summary:
    return Summary(resource_key=resource_key, window_days=window_days, summary_state="healthy")


async def summary_async(resource_key: Key, window_days: Days = 30) -> Summary:
    return summary(resource_key, window_days)


def wide_summary(resource_key: Key, window_days: Days = 30) -> Summary:
    """The SDK would send all that a handler returns, so the handler cuts it down itself."""
    row = {"resource_key": resource_key, "window_days": window_days, "summary_state": "healthy"}
    return Summary.model_validate(PADDING | row)


def count_items(items: list[Item]) -> Count:
    return Count(count=len(items))


def application(library: str) -> Any:
    if library == "fastmcp":
        from fastmcp import FastMCP

        server = FastMCP("bench")
        build = server.http_app
    else:
        from mcp.server import MCPServer

        server = MCPServer("bench", log_level="ERROR")
        build = server.streamable_http_app
    for function in (summary, summary_async, wide_summary, count_items):
        server.tool()(function)
    return build(json_response=True, stateless_http=True)


if __name__ == "__main__":
    library, port = sys.argv[1:]
    uvicorn.run(
        application(library), port=int(port), loop="uvloop", http="httptools", log_level="error"
    )
