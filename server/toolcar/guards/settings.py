from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class GuardSettings:
    retries: int = 2
    """Tries that a model gets at a tool after a fault of its own, in one run."""
    loop_repeats: int = 3
    """How often a run may repeat a call, or a short cycle, with one result. 0 is no limit."""
    breaker_failures: int = 5
    """Failures in a row, on different arguments, that pause a tool. 0 never pauses one."""
    breaker_pause: float = 10.0
    """Seconds before a paused tool gets a trial call."""
    idempotency_ttl: float = 86_400.0
    """Seconds for which the outcome of a call with an idempotency key is kept."""
