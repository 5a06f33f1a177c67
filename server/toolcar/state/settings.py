from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class StateSettings:
    state: str | None = None
    """A redis:// URL, to share state between replicas. Default: embedded."""
