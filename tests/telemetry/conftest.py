import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import grpc
import pytest
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2 as metrics_api
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as trace_api

from harness import eventually

_SERVICES = {
    "traces": (trace_api, "TraceService", trace_api.ExportTraceServiceRequest),
    "metrics": (metrics_api, "MetricsService", metrics_api.ExportMetricsServiceRequest),
}


class Collector:
    """An OTLP receiver on loopback, over gRPC and over HTTP."""

    def __init__(self):
        self.received = {"traces": [], "metrics": []}
        self.headers = []
        self._grpc = grpc.server(ThreadPoolExecutor(4))
        for signal, (api, service, _) in _SERVICES.items():
            export = grpc.unary_unary_rpc_method_handler(
                lambda body, rpc, signal=signal: self._take(signal, body, rpc.invocation_metadata())
            )
            name = api.DESCRIPTOR.services_by_name[service].full_name
            handler = grpc.method_handlers_generic_handler(name, {"Export": export})
            self._grpc.add_generic_rpc_handlers([handler])
        collector = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["content-length"]))
                collector._take(self.path.removeprefix("/v1/"), body, self.headers.items())
                self.send_response(200)
                self.send_header("content-length", "0")
                self.end_headers()

            def log_message(self, *_):
                pass

        self._http = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._ports = {
            "grpc": self._grpc.add_insecure_port("127.0.0.1:0"),
            "http/protobuf": self._http.server_port,
        }
        self._grpc.start()
        threading.Thread(target=self._http.serve_forever, args=[0.05], daemon=True).start()

    def _take(self, signal, body, headers):
        self.headers.append({name.lower(): value for name, value in headers})
        self.received[signal].append(_SERVICES[signal][2].FromString(body))
        return b""

    def endpoint(self, protocol="http/protobuf"):
        return f"http://127.0.0.1:{self._ports[protocol]}"

    def env(self, protocol="http/protobuf", **more):
        return {
            "OTEL_EXPORTER_OTLP_ENDPOINT": self.endpoint(protocol),
            "OTEL_EXPORTER_OTLP_PROTOCOL": protocol,
            "OTEL_BSP_SCHEDULE_DELAY": "20",
            "OTEL_METRIC_EXPORT_INTERVAL": "100",
            **more,
        }

    def spans(self, trace_id=None):
        return [
            span
            for request in list(self.received["traces"])
            for resource in request.resource_spans
            for scope in resource.scope_spans
            for span in scope.spans
            if trace_id in (None, span.trace_id.hex())
        ]

    def trace(self, trace_id, spans):
        """A trace's spans by name, once there are this many."""
        eventually(lambda: len(self.spans(trace_id)) >= spans)
        assert len(self.spans(trace_id)) == spans
        return {span.name: span for span in self.spans(trace_id)}

    def metrics(self, name):
        """Every export of one metric, oldest first."""
        return [
            metric
            for request in list(self.received["metrics"])
            for resource in request.resource_metrics
            for scope in resource.scope_metrics
            for metric in scope.metrics
            if metric.name == name
        ]

    @staticmethod
    def attributes(item):
        return {
            pair.key: getattr(pair.value, pair.value.WhichOneof("value"))
            for pair in item.attributes
        }

    def close(self):
        self._grpc.stop(0)
        self._http.shutdown()
        self._http.server_close()


@pytest.fixture(scope="module")
def collector():
    collector = Collector()
    yield collector
    collector.close()


@pytest.fixture(scope="session")
def tools():
    return Path(__file__).parent / "tools"
