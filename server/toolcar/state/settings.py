from dataclasses import dataclass, field

from toolcar.core.failure import SetupError
from toolcar.core.settings import MIB

# Beyond this, a time in milliseconds is no longer exact in Redis.
_MOST = 10**12


@dataclass(frozen=True, kw_only=True)
class StateSettings:
    state: str | None = field(default=None, repr=False)
    """A redis://, rediss:// or unix:// URL, to share state between replicas. Default: embedded."""
    state_patience: float = 0.04
    """Seconds that a call waits for Redis to tell it about its run, before it goes on without."""
    run_ttl: float = 3600.0
    """Seconds for which an idle run is remembered, at least."""
    max_run_bytes: int = 32 * MIB
    """Room for all runs. Past it, those idle for longest are forgotten."""
    max_stored_bytes: int = 256 * MIB
    """Room for stored results and documents. Past it, the oldest are dropped."""
    max_idempotency_bytes: int = 1024 * MIB
    """Room for idempotency records. Past it, calls with a new key are refused."""


def check_amounts(settings: object, *may_be_zero: str) -> None:
    """Refuse a setting whose number makes no sense."""
    for name, value in vars(settings).items():
        if not isinstance(value, int | float) or (value == 0 and name in may_be_zero):
            continue
        if not 0 < value <= _MOST:
            least = "at least 0" if name in may_be_zero else "above 0"
            raise SetupError(f"--{name.replace('_', '-')} must be {least} and at most {_MOST:.0e}.")
