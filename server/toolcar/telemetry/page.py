"""The Prometheus page, served from threads of its own."""

from collections.abc import Iterator
from itertools import accumulate

from prometheus_client import CollectorRegistry, ProcessCollector, core, start_http_server
from prometheus_client.registry import Collector

from toolcar.core.failure import SetupError
from toolcar.telemetry.metrics import Metric, Metrics


def serve_page(address: str, metrics: Metrics) -> str:
    """Serve it for as long as the process lives. Return the address, with the real port."""
    host, _, port = address.rpartition(":")
    if not host or not port.isdecimal() or int(port) > 65535:
        raise SetupError(f"cannot serve metrics on `{address}`: write HOST:PORT")
    registry = CollectorRegistry()
    registry.register(_Collector(metrics))
    ProcessCollector(registry=registry)
    try:
        server, _ = start_http_server(int(port), host.strip("[]"), registry)
    except OSError as error:
        raise SetupError(
            f"cannot serve metrics on {address}: {error.strerror}. Choose another."
        ) from None
    # By default a scraper that hangs up puts a traceback among the JSON lines of the log.
    server.handle_error = lambda *_: None  # type: ignore[method-assign]
    return f"{host}:{server.server_port}"


class _Collector(Collector):
    def __init__(self, metrics: Metrics) -> None:
        self._metrics = metrics

    def collect(self) -> Iterator[core.Metric]:
        return map(_family, self._metrics.read())


def _family(metric: Metric) -> core.Metric:
    """Named as a collector names what it gets over OTLP, so that one set of rules fits both."""
    name, *labels = (each.replace(".", "_") for each in (metric.name, *metric.labels))
    if metric.kind == "histogram":
        histogram = core.HistogramMetricFamily(f"{name}_seconds", metric.description, labels=labels)
        bounds = [*map(str, metric.bounds), "+Inf"]
        for values, (*counts, total) in metric.rows.items():
            histogram.add_metric(values, list(zip(bounds, accumulate(counts), strict=True)), total)
        return histogram
    kind = core.CounterMetricFamily if metric.kind == "counter" else core.GaugeMetricFamily
    family = kind(name, metric.description, labels=labels)
    for values, (value,) in metric.rows.items():
        family.add_metric(values, value)
    return family
