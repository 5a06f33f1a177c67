from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class TelemetrySettings:
    metrics_listen: str | None = None
    """Serve a Prometheus page at HOST:PORT/metrics."""
