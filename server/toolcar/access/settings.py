from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class AccessSettings:
    allow_unauthenticated: bool = False
    """Listen beyond loopback without authentication."""
