from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class WorkerSettings:
    max_workers: int = 32
    """The most workers of one module. A blocking call needs one to itself."""
    worker_memory_mb: int = 1024
    """A worker that uses more, with its child processes, is killed."""
    import_timeout: float = 120
    """Seconds that a handler module may take to import."""
