"""What each kind of upstream adds to a direct call, and how many calls it carries.

The hop is all that toolcar adds. The executor's part is what is left of that without the cost of a
trivial Python tool through the same sidecar.
"""

import asyncio
import contextlib
import http.client
import os
import sqlite3
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import grpc
from aiohttp import web

from benchmarks import rig
from toolcar_client import Client

TWILIO = rig.HERE.parent.parent / "shared/data/openapi/twilio/twilio_api_v2010.json"
CALLERS = 32, 1000
CONTRACT = """
syntax = "proto3";
package bench;
import "toolcar/v1/options.proto";
service Remote {
  rpc ViaGrpc(Row) returns (Row) { option idempotency_level = NO_SIDE_EFFECTS; }
}
service Local {
  rpc ViaPython(Row) returns (Row) { option idempotency_level = NO_SIDE_EFFECTS; }
  rpc ViaSql(Row) returns (Row) {
    option idempotency_level = NO_SIDE_EFFECTS;
    option (toolcar.v1.tool).sql = {upstream: "db" query: "SELECT CAST(:id AS integer) AS id"};
  }
}
message Row { int32 id = 1; }
"""
HANDLER = """
from toolcar import tool

@tool
def via_python(id):
    return {"id": id}
"""
SPEC = """
openapi: 3.1.0
paths:
  /rows/{id}:
    get:
      operationId: viaHttp
      parameters: [{name: id, in: path, schema: {type: integer}}]
      responses: {200: {content: {application/json: {schema: {properties: {id: {}}}}}}}
"""
CONFIG = """
upstreams.rpc = {{kind = "grpc", address = "unix:{socket}", services = ["bench.Remote"]}}
upstreams.api = {{kind = "openapi", spec = "api.yaml", base_url = "http://{address}"}}
upstreams.db = {{kind = "sql", url = "${{BENCH_DATABASE_URL}}"}}
"""


async def serve_upstreams(socket: str, port: int) -> None:
    async def echo(request: bytes, _: object) -> bytes:
        return request

    async def row(_: web.BaseRequest) -> web.Response:
        return web.json_response({"id": 1})

    methods = {"ViaGrpc": grpc.unary_unary_rpc_method_handler(echo)}
    server = grpc.aio.server(
        handlers=[grpc.method_handlers_generic_handler("bench.Remote", methods)]
    )
    server.add_insecure_port(f"unix:{socket}")
    await server.start()
    await asyncio.get_running_loop().create_server(web.Server(row), "127.0.0.1", port)
    await server.wait_for_termination()


def medians_ms(*calls: Callable[[], object]) -> list[float]:
    """They take turns, so that a change in the machine's speed meets them all."""
    latencies: list[list[float]] = [[] for _ in calls]
    end = time.perf_counter() + rig.SECONDS
    while time.perf_counter() < end:
        for call, own in zip(calls, latencies, strict=True):
            for _ in range(50):
                began = time.perf_counter()
                call()
                own.append(time.perf_counter() - began)
    return [statistics.median(own) * 1000 for own in latencies]


def compare(stack: contextlib.ExitStack, folder: Path) -> None:
    enter, socket = stack.enter_context, folder / "socket"
    command = [sys.executable, "-m", "benchmarks.upstreams", socket]
    upstreams = enter(rig.server(lambda port: [*command, port]))
    (folder / "bench.proto").write_text(CONTRACT)
    (folder / "handlers.py").write_text(HANDLER)
    (folder / "api.yaml").write_text(SPEC)
    (folder / "toolcar.toml").write_text(CONFIG.format(socket=socket, address=upstreams.address))
    if url := os.environ.get("BENCH_DATABASE_URL"):
        import psycopg

        name, database = "PostgreSQL", psycopg.connect(url, autocommit=True)
    else:
        name, database, url = "SQLite", sqlite3.connect(folder / "a.db"), "sqlite:///a.db"
    sidecar = enter(rig.sidecar(folder, env={"BENCH_DATABASE_URL": url}))
    client = enter(Client(sidecar.address))
    rpc = enter(grpc.insecure_channel(f"unix:{socket}")).unary_unary("/bench.Remote/ViaGrpc")
    api = http.client.HTTPConnection(upstreams.address)

    def through(tool: str) -> Callable[[], object]:
        return lambda: client.call(tool, '{"id": 1}').value

    direct = {
        ("gRPC", "via_grpc"): lambda: rpc(b"\x08\x01"),
        ("OpenAPI", "via_http"): lambda: (api.request("GET", "/rows/1"), api.getresponse().read()),
        (name, "via_sql"): lambda: database.execute("SELECT 1").fetchall(),
    }
    rows = []
    for (kind, tool), call in direct.items():
        alone, python, whole = medians_ms(call, through("via_python"), through(tool))
        figures = alone, python, whole, whole - alone - python, whole - alone
        rows.append([kind, *(f"{ms:.2f}" for ms in figures)])
    header = ["Direct", "A Python tool", "Through toolcar", "The executor adds", "The hop adds"]
    rig.print_table(["Upstream, median ms", *header], rows)

    rows = [throughput(sidecar, *upstream, callers) for upstream in direct for callers in CALLERS]
    print()
    rig.print_table(["Upstream", "Callers", "Calls/s", "p99 ms", "Sidecar's CPU µs/call"], rows)


def throughput(sidecar: rig.Server, kind: str, tool: str, callers: int) -> list[str]:
    before = sidecar.cpu_seconds()
    load = rig.client_load("async", sidecar.address, tool, callers, '{"id": 1}')
    share = (sidecar.cpu_seconds() - before) / (rig.SECONDS + rig.WARM_UP_SECONDS)
    figures = callers, load.rate, load.percentile_ms(99), share / load.rate * 1e6
    return [kind, *(f"{figure:,.0f}" for figure in figures)]


def time_start_up(folder: Path) -> None:
    if not TWILIO.exists():
        print("\nTwilio's spec is not in ../shared/data, so its start-up is not timed.")
        return
    # No tool is called, so nothing needs to listen at `base_url`.
    (folder / "toolcar.toml").write_text(
        f'[upstreams.twilio]\nkind = "openapi"\nspec = "{TWILIO}"\n'
        f'base_url = "http://127.0.0.1:{rig.free_port()}"\noperations = ["*"]\n'
    )
    seconds = []
    for _ in range(3):
        with rig.sidecar(folder) as sidecar:
            seconds.append(sidecar.start_seconds)
    print()
    row = ["Twilio, every operation", f"{statistics.median(seconds):.2f}"]
    rig.print_table(["OpenAPI spec", "Ready after, s"], [row])


def main() -> None:
    """The upstreams share the sidecar's core. BENCH_DATABASE_URL names a PostgreSQL to use."""
    os.sched_setaffinity(0, {rig.LOAD_CORE})
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        compare(stack, Path(folder))
    with tempfile.TemporaryDirectory() as folder:
        time_start_up(Path(folder))


if __name__ == "__main__":
    if sys.argv[1:]:
        asyncio.run(serve_upstreams(sys.argv[1], int(sys.argv[2])))
    else:
        main()
