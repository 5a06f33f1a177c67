import sqlite3
import time
from typing import Any

from toolcar import ErrorCode, ToolError, tool

# Module-level code runs once in each worker, and the tool folder is its working directory.
database = sqlite3.connect("file:sample.db?mode=ro", uri=True)
database.row_factory = sqlite3.Row


@tool
def query_resource_summary(resource_key: str, window_days: int) -> dict[str, Any]:
    row = database.execute(
        """SELECT *, (SELECT count(*) FROM incidents
                      WHERE resource_key = :key AND days_ago <= :days) AS incidents
           FROM resources WHERE resource_key = :key""",
        {"key": resource_key, "days": window_days},
    ).fetchone()
    if row is None:
        raise ToolError(ErrorCode.RESOURCE_NOT_FOUND)
    state = "degraded" if row["incidents"] else "healthy"
    # The row has a password in it. Only the fields of ResourceSummary come out.
    return {**row, "window_days": window_days, "summary_state": state}


@tool
def query_user_subscription(userId: str, includeHistory: bool) -> Any:
    row = database.execute(
        "SELECT * FROM subscriptions WHERE userId = lower(?) ORDER BY expiresAt DESC", [userId]
    ).fetchone()
    if row is None:
        raise ToolError(ErrorCode.RESOURCE_NOT_FOUND)
    if row["expiresAt"] < time.time() * 1000 and not includeHistory:
        raise ToolError(ErrorCode.REJECTED, reason="PLAN_EXPIRED")
    return row
