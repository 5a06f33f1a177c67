from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class WorkerSettings:
    max_workers: int | None = None
    """The most workers of one module. Default: 32; under a CPU limit 16 a core, and at least 8."""
    worker_memory_mb: int | None = None
    """A worker that uses more is killed. Default: 1024, or half of all memory if that is less."""
    import_timeout: float = 120
    """Seconds that a handler module may take to import."""
