from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class RecordSettings:
    record: str | None = None
    """Record redacted calls to this file."""
    record_max_mb: float = 100
    """At this size the file becomes FILE.1, and a new one is begun."""
    record_keep: int = 9
    """How many such older files are kept."""
