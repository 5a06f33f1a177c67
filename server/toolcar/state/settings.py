from dataclasses import dataclass, field

from toolcar.core.settings import MIB


@dataclass(frozen=True, kw_only=True)
class StateSettings:
    state: str | None = field(default=None, repr=False)
    """A redis://, rediss:// or unix:// URL, to share state between replicas. Default: embedded."""
    state_patience: float = 0.04
    """Seconds that a call waits for Redis to tell it about its run, before it goes on without."""
    run_ttl: float = 3600.0
    """Seconds for which an idle run is remembered."""
    max_run_bytes: int = 32 * MIB
    """Room for all runs. Past it, those idle for longest are forgotten."""
    max_stored_bytes: int = 256 * MIB
    """Room for stored results and documents. Past it, the oldest are dropped."""
    max_idempotency_bytes: int = 1024 * MIB
    """Room for idempotency records. Past it, calls with a new key are refused."""
