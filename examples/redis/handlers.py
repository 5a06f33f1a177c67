"""Needs `pip install redis`, and REDIS_URL set to a Redis or Valkey server."""

import os
from typing import Annotated

import redis
from pydantic import BaseModel, Field

from toolcar import ErrorCode, ToolError, tool

# Module-level code runs once in each worker, so each keeps one connection, made on first use.
# A worker whose call was interrupted is replaced, so no call reads another's reply.
store = redis.Redis.from_url(os.environ["REDIS_URL"], decode_responses=True)


class Stock(BaseModel):
    units: int
    warehouse: str


@tool(idempotency_level="NO_SIDE_EFFECTS", timeout=1.0)
def get_stock(sku: Annotated[str, Field(pattern=r"^[A-Z0-9-]{1,32}$")]) -> Stock:
    """Tells how many units of a product are in stock, and where."""
    try:
        fields = store.hgetall(f"stock:{sku}")
    except redis.ConnectionError:
        raise ToolError(ErrorCode.UPSTREAM_UNAVAILABLE) from None
    if not fields:
        raise ToolError(ErrorCode.RESOURCE_NOT_FOUND)
    return Stock.model_validate(fields)
