"""What telemetry costs, on the fastest path: batches of a trivial tool, under native load."""

import contextlib
import statistics
import sys
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from benchmarks import rig
from benchmarks.calls import batches

_ROUNDS = 6
# The sidecar with none of its telemetry steps, not even the one that logs failures.
_BARE = """
import contextlib, toolcar.app.sidecar, toolcar.cli
toolcar.app.sidecar.open_telemetry = lambda *_, **__: contextlib.nullcontext([])
toolcar.cli.main()
"""


class _Discard(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["content-length"]))
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_: object) -> None:
        pass


@contextlib.contextmanager
def _collector() -> Iterator[str]:
    with ThreadingHTTPServer(("127.0.0.1", 0), _Discard) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def _exporting(endpoint: str, share: float) -> contextlib.AbstractContextManager[rig.Server]:
    env = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": endpoint,
        "OTEL_METRIC_EXPORT_INTERVAL": "1000",
        "OTEL_TRACES_SAMPLER": "parentbased_traceidratio",
        "OTEL_TRACES_SAMPLER_ARG": str(share),
    }
    return rig.sidecar(rig.TOOLS, "--metrics-listen", "127.0.0.1:0", env=env)


def main() -> None:
    bare = [sys.executable, "-c", _BARE, "serve", rig.TOOLS, "--listen"]
    with contextlib.ExitStack() as stack:
        endpoint = stack.enter_context(_collector())
        setups = {
            "no telemetry code at all": rig.server(lambda port: [*bare, f"127.0.0.1:{port}"]),
            "off (the default)": rig.sidecar(),
            "metrics, and a tenth of calls traced": _exporting(endpoint, 0.1),
            "metrics, and every call traced": _exporting(endpoint, 1),
        }
        servers = {name: stack.enter_context(setup) for name, setup in setups.items()}
        # In turns, so that a drift in the machine's speed falls on all alike.
        rounds = [
            [batches(server, "summary", 32).rate for server in servers.values()]
            for _ in range(_ROUNDS)
        ]
    rates = [statistics.median(column) for column in zip(*rounds, strict=True)]
    rows = [
        [name, f"{rate:,.0f}", f"{1 - rate / rates[0]:.1%}"]
        for name, rate in zip(servers, rates, strict=True)
    ]
    rig.print_table(["Telemetry", "Calls a second", "Cost"], rows)


if __name__ == "__main__":
    main()
