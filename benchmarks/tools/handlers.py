from typing import Any

from toolcar import tool

PADDING = {f"field_{n}": "x" * 2000 for n in range(500)}


@tool
def summary(resource_key: str, window_days: int) -> dict[str, Any]:
    return {"resource_key": resource_key, "window_days": window_days, "summary_state": "healthy"}


@tool
async def summary_async(resource_key: str, window_days: int) -> dict[str, Any]:
    return summary(resource_key, window_days)


@tool
def wide_summary(resource_key: str, window_days: int) -> dict[str, Any]:
    return PADDING | summary(resource_key, window_days)


@tool
def count_items(items: list[dict[str, Any]]) -> dict[str, int]:
    return {"count": len(items)}
