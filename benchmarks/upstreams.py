"""What each kind of upstream adds to a direct call: `python -m benchmarks.upstreams`."""

import asyncio
import contextlib
import http.client
import os
import sqlite3
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import grpc
from aiohttp import web

from benchmarks import rig
from toolcar_client import Client

CONTRACT = """
syntax = "proto3";
package bench;
import "toolcar/v1/options.proto";
service Remote { rpc ViaGrpc(Row) returns (Row); }
service Local {
  rpc ViaSql(Row) returns (Row) {
    option idempotency_level = NO_SIDE_EFFECTS;
    option (toolcar.v1.tool).sql = {upstream: "db" query: "SELECT CAST(:id AS integer) AS id"};
  }
}
message Row { int32 id = 1; }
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


def median_ms(call: Callable[[], object]) -> float:
    latencies, end = [], time.perf_counter() + rig.SECONDS
    while (began := time.perf_counter()) < end:
        call()
        latencies.append(time.perf_counter() - began)
    return rig.Load(latencies, rig.SECONDS).percentile_ms(50)


def main() -> None:
    """Set BENCH_DATABASE_URL to measure PostgreSQL in place of SQLite."""
    os.sched_setaffinity(0, {rig.LOAD_CORE})
    with contextlib.ExitStack() as stack:
        enter = stack.enter_context
        folder = Path(enter(tempfile.TemporaryDirectory()))
        socket = folder / "socket"
        command = [sys.executable, "-m", "benchmarks.upstreams", socket]
        upstreams = enter(rig.server(lambda port: [*command, port]))
        (folder / "bench.proto").write_text(CONTRACT)
        (folder / "api.yaml").write_text(SPEC)
        (folder / "toolcar.toml").write_text(
            CONFIG.format(socket=socket, address=upstreams.address)
        )
        if url := os.environ.get("BENCH_DATABASE_URL"):
            import psycopg

            name, database = "PostgreSQL", psycopg.connect(url, autocommit=True)
        else:
            name, database, url = "SQLite", sqlite3.connect(folder / "a.db"), "sqlite:///a.db"
        sidecar = enter(rig.sidecar(folder, env={"BENCH_DATABASE_URL": url}))
        client = enter(Client(sidecar.address))

        rpc = enter(grpc.insecure_channel(f"unix:{socket}")).unary_unary("/bench.Remote/ViaGrpc")
        api = http.client.HTTPConnection(upstreams.address)
        direct = {
            ("gRPC", "via_grpc"): lambda: rpc(b"\x08\x01"),
            ("OpenAPI", "via_http"): lambda: (
                api.request("GET", "/rows/1"),
                api.getresponse().read(),
            ),
            (name, "via_sql"): lambda: database.execute("SELECT 1").fetchall(),
        }
        rows = []
        for (kind, tool), call in direct.items():
            alone = median_ms(call)
            through = median_ms(lambda tool=tool: client.call(tool, '{"id": 1}').value)
            rows.append([kind, *(f"{ms:.2f}" for ms in (alone, through, through - alone))])
    rig.print_table(["Upstream", "Direct, ms", "Through toolcar, ms", "Added, ms"], rows)


if __name__ == "__main__":
    if sys.argv[1:]:
        asyncio.run(serve_upstreams(sys.argv[1], int(sys.argv[2])))
    else:
        main()
