from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class RecordSettings:
    record: str | None = None
    """Record redacted calls to this file."""
