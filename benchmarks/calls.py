"""toolcar with default settings beside the MCP servers at their best, on the same tools."""

import contextlib
import json
import subprocess
import sys
import urllib.request
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from benchmarks import clients, rig
from benchmarks.chart import draw
from benchmarks.workload import ARGUMENTS
from toolcar.v1.service_pb2 import BatchCallToolsRequest, CallToolRequest

SDK = "MCP Python SDK"
_PEERS = rig.HERE / "peers"
_MCP_VERSION = "2026-07-28"
_BATCH = 16
# SummaryRequest(resource_key="orders-db", window_days=7)
_TYPED_REQUEST = b"\n\x09orders-db\x10\x07"
_TOOL_NAMES = {
    "summary": "blocking",
    "summary_async": "async",
    "count_items": "90 KB in",
    "wide_summary": "1 MB cut to 3 fields",
}

Generator = Callable[[rig.Server, str, int], rig.Load]


@dataclass
class Row:
    server: str
    path: str
    tool: str
    callers: int
    load: rig.Load
    cpu_share: float
    memory_mb: float

    @property
    def kind(self) -> tuple[bool, str, int]:
        """A Python client is compared with the SDK's, and any other load with the native one."""
        return self.path.startswith("Python client"), self.tool, self.callers


def unary(server: rig.Server, tool: str, callers: int) -> rig.Load:
    request = _request(tool).SerializeToString()
    return rig.grpc_load(server, "toolcar.v1.ToolService/CallTool", request, callers)


def typed(server: rig.Server, tool: str, callers: int) -> rig.Load:
    return rig.grpc_load(server, "bench.v1.Bench/Summary", _TYPED_REQUEST, callers)


def batches(server: rig.Server, tool: str, callers: int) -> rig.Load:
    request = BatchCallToolsRequest(calls=[_request(tool)] * _BATCH).SerializeToString()
    load = rig.grpc_load(server, "toolcar.v1.ToolService/BatchCallTools", request, callers)
    return replace(load, calls_each=_BATCH)


def over_http(server: rig.Server, tool: str, callers: int) -> rig.Load:
    meta = {
        "io.modelcontextprotocol/protocolVersion": _MCP_VERSION,
        "io.modelcontextprotocol/clientCapabilities": {},
    }
    params = {"name": tool, "arguments": ARGUMENTS[tool], "_meta": meta}
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
    headers = {
        "content-type": "application/json",
        "accept": "application/json, text/event-stream",
        "mcp-protocol-version": _MCP_VERSION,
        "mcp-method": "tools/call",
        "mcp-name": tool,
    }
    url = f"http://{server.address}/mcp"
    # A failed call is HTTP 200 too, so look at one answer.
    with urllib.request.urlopen(urllib.request.Request(url, body.encode(), headers)) as answer:
        assert json.load(answer)["result"]["structuredContent"]
    return rig.h2load(url, body.encode(), headers, "--h1", f"-c{callers}")


def through(kind: str) -> Generator:
    return lambda server, tool, callers: rig.client_load(kind, server.address, tool, callers)


def measure() -> Iterator[Row]:
    both = [("summary", 1), ("summary", 32), ("summary_async", 1), ("summary_async", 32)]
    many = [("summary", 32), ("summary_async", 32)]
    large = [("count_items", 32), ("wide_summary", 32)]
    plans = [
        (
            SDK,
            partial(_python_peer, "sdk"),
            [("native", over_http, both + large), ("Python client", through("mcp"), both + large)],
        ),
        ("FastMCP", partial(_python_peer, "fastmcp"), [("native", over_http, many)]),
        ("MCP TypeScript SDK", _typescript_peer, [("native", over_http, many[1:])]),
        ("bare grpcio", _bare_grpc, [("native", unary, both[:2])]),
        (
            "toolcar",
            rig.sidecar,
            [
                ("native, unary", unary, both + large),
                ("native, typed rpc", typed, both[:2]),
                (f"native, batches of {_BATCH}", batches, many),
                ("Python client", through("async"), both + large),
                ("Python client, threads", through("threads"), both[:2]),
                ("Python client, bare grpc.aio", through("bare"), both[:1]),
                ("Go client", clients.through_go, both),
                ("TypeScript client", clients.through_typescript, both),
            ],
        ),
        ("toolcar's MCP front", _mcp_front, [("native", over_http, many)]),
    ]
    for name, start, paths in plans:
        with start() as server:
            for path, generate, cases in paths:
                for tool, callers in cases:
                    print(f"{name}: {path}, {tool}, {callers}", file=sys.stderr)
                    before = server.cpu_seconds()
                    load = generate(server, tool, callers)
                    share = (server.cpu_seconds() - before) / (rig.SECONDS + rig.WARM_UP_SECONDS)
                    yield Row(name, path, tool, callers, load, share, server.memory_mb())


def main() -> None:
    clients.build()
    rows = list(measure())
    baseline = {row.kind: row.load.rate for row in rows if row.server == SDK}
    header = ["Server", "Load", "Tool", "Callers", "Calls/s", "To the SDK"]
    header += ["p50 ms", "p99 ms", "CPU µs/call", "PSS MB"]
    rig.print_table(
        header,
        [
            [
                *(
                    row.server,
                    row.path,
                    _TOOL_NAMES[row.tool],
                    row.callers,
                    f"{row.load.rate:,.0f}",
                ),
                f"{row.load.rate / baseline[row.kind]:.1f}x",
                *(f"{row.load.percentile_ms(percent):.2f}" for percent in (50, 99)),
                *(f"{row.cpu_share / row.load.rate * 1e6:,.0f}", f"{row.memory_mb:.0f}"),
            ]
            for row in rows
        ],
    )
    charted = [
        r for r in rows if (r.tool, r.callers) == ("summary", 32) and r.server != "bare grpcio"
    ]
    draw({f"{row.server} ({row.path})": row.load.rate for row in charted})


def _request(tool: str) -> CallToolRequest:
    return CallToolRequest(name=tool, arguments_json=json.dumps(ARGUMENTS[tool]))


def _python_peer(library: str) -> contextlib.AbstractContextManager[rig.Server]:
    return rig.server(lambda port: [sys.executable, _PEERS / "mcp_python.py", library, port])


def _bare_grpc() -> contextlib.AbstractContextManager[rig.Server]:
    return rig.server(lambda port: [sys.executable, _PEERS / "bare_grpc.py", port])


def _typescript_peer() -> contextlib.AbstractContextManager[rig.Server]:
    folder = _PEERS / "typescript"
    subprocess.run(["npm", "install", "--silent", "--no-package-lock"], cwd=folder, check=True)
    return rig.server(lambda port: ["node", folder / "server.mjs", port])


def _mcp_front() -> contextlib.AbstractContextManager[rig.Server]:
    serve = [sys.executable, "-m", "toolcar", "serve", rig.TOOLS, "--listen", "127.0.0.1:0"]
    return rig.server(lambda port: [*serve, "--mcp-listen", f"127.0.0.1:{port}"])
