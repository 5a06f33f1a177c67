"""Settings of one tool, and the limits that hold for all."""

from dataclasses import dataclass
from typing import Annotated, Literal

from msgspec import Meta, Struct

MIB = 1024 * 1024
DEFAULT_FALLBACK_REPLY = "Sorry, I can't do that right now. Please try again in a moment."

IdempotencyLevel = Literal["NO_SIDE_EFFECTS", "IDEMPOTENT", "IDEMPOTENCY_UNKNOWN"]
Count = Annotated[int, Meta(gt=0)]


class SqlQuery(Struct, frozen=True, forbid_unknown_fields=True):
    upstream: str
    query: str


class ToolSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """The contract's options, `@tool(...)` and `[tools.NAME]`, merged. See options.proto."""

    name: Annotated[str, Meta(pattern=r"^[^\s]+\Z", max_length=128)]
    description: str = ""
    timeout: Annotated[float, Meta(gt=0, le=86_400)] = 3.0
    idempotency_level: IdempotencyLevel = "IDEMPOTENCY_UNKNOWN"
    fallback_json: str | None = None
    fallback_reply: str = DEFAULT_FALLBACK_REPLY
    max_concurrency: Count | None = None
    rate_limit: Annotated[float, Meta(gt=0)] | None = None
    max_result_tokens: Count = 8000
    scopes: frozenset[str] = frozenset()
    pollable: bool = False
    output_fields: tuple[str, ...] | None = None
    sql: SqlQuery | None = None


@dataclass(frozen=True, kw_only=True)
class Limits:
    max_argument_bytes: int = MIB
    """Longer arguments are ARGUMENTS_TOO_LARGE."""
    max_depth: int = 64
    """Arguments that nest deeper are ARGUMENTS_TOO_LARGE. Protobuf itself stops at 100."""
    max_batch: int = 128
    """The most calls in one batch or turn."""
    max_result_bytes: int = 64 * MIB
    """A longer result is INVALID_OUTPUT."""
    max_pending: int = 2048
    """The most unanswered calls of one tool; more are OVERLOADED."""
