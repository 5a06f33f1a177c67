from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class GuardSettings:
    retries: int = 2
    """Tries that a model gets at a tool after a fault of its own, in one run."""
