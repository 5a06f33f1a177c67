"""Exports the metrics at intervals, from the SDK's own thread."""

import os
import time
from collections.abc import Callable, Mapping, Sequence

from opentelemetry.sdk.metrics import MeterProvider, export

from toolcar.telemetry.environment import Destination
from toolcar.telemetry.exporters import SCOPE, describe_service, open_exporter
from toolcar.telemetry.metrics import Metric, Metrics, Row


def push_metrics(destinations: Sequence[Destination], metrics: Metrics) -> Callable[[], None]:
    """Return what ends the export, with a last one."""
    readers = [
        export.PeriodicExportingMetricReader(
            open_exporter("METRICS", destination), metric_producers=[_Producer(metrics)]
        )
        for destination in destinations
    ]
    return MeterProvider(readers, describe_service(), shutdown_on_exit=False).shutdown


class _Producer(export.MetricProducer):
    def __init__(self, metrics: Metrics) -> None:
        self._metrics = metrics
        preference = os.environ.get("OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE", "")
        self._deltas = preference.strip().lower() in ("delta", "lowmemory")
        self._since = time.time_ns()
        # By metric, what had been counted at `_since`.
        self._before: dict[str, Mapping[tuple[str, ...], Row]] = {}

    def produce(self, timeout_millis: float = 10_000) -> list[export.ScopeMetrics]:
        now, metrics = time.time_ns(), self._metrics.read()
        converted = [self._convert(metric, now) for metric in metrics if metric.rows]
        if self._deltas:
            self._since = now
            self._before = {each.name: each.rows for each in metrics if each.kind != "gauge"}
        return [export.ScopeMetrics(SCOPE, converted, "")]

    def _convert(self, metric: Metric, now: int) -> export.Metric:
        temporality = export.AggregationTemporality["DELTA" if self._deltas else "CUMULATIVE"]
        numbers, histograms = [], []
        for values, row in metric.rows.items():
            if before := self._before.get(metric.name, {}).get(values):
                row = [new - old for new, old in zip(row, before, strict=True)]
            labels = {k: v for k, v in zip(metric.labels, values, strict=True) if v}
            if metric.kind == "histogram":
                counts = [int(count) for count in row[:-1]]
                totals = sum(counts), row[-1], counts, metric.bounds
                # The least and greatest value are optional, and are not kept.
                point = export.HistogramDataPoint(labels, self._since, now, *totals, None, None)
                histograms.append(point)
            else:
                numbers.append(export.NumberDataPoint(labels, self._since, now, row[0]))
        if metric.kind == "histogram":
            histogram = export.Histogram(histograms, temporality)
            return export.Metric(metric.name, metric.description, "s", histogram)
        is_gauge = metric.kind == "gauge"
        data = export.Gauge(numbers) if is_gauge else export.Sum(numbers, temporality, True)
        return export.Metric(metric.name, metric.description, "", data)
