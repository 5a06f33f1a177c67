from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class ContextSettings:
    result_ttl: float = 3600
    """Seconds that an unused stored result is kept."""
