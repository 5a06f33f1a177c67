"""What a run id and an idempotency key cost on the embedded store, and what runs leave behind."""

import itertools
import json
import os
import statistics
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import grpc

from benchmarks import rig
from benchmarks.workload import SMALL
from toolcar.v1 import service_pb2 as api

BATCH = 16
CALLERS = 4
ROUNDS = 8
ROUND_SECONDS = 0.5
# Every call has an id of its own, which is the most that the store can be asked to keep.
CASES = {"neither": None, "run_id": "run_id", "idempotency_key": "idempotency_key"}


def load(server: rig.Server, field: str | None, ids: Iterator[int]) -> tuple[float, float]:
    """Calls a second, and the server's CPU seconds for each."""
    with grpc.insecure_channel(server.address) as channel:
        send = channel.unary_unary("/toolcar.v1.ToolService/BatchCallTools")
        began, cpu = time.monotonic(), server.cpu_seconds()

        def caller(_: int) -> int:
            call = api.CallToolRequest(name="summary_async", arguments_json=json.dumps(SMALL))
            request, count = api.BatchCallToolsRequest(calls=[call] * BATCH), 0
            while time.monotonic() < began + ROUND_SECONDS:
                for each in request.calls if field else ():
                    setattr(each, field, f"{next(ids):032}")
                send(request.SerializeToString())
                count += BATCH
            return count

        with ThreadPoolExecutor(CALLERS) as threads:
            calls = sum(threads.map(caller, range(CALLERS)))
    rig.require_no_failures(server)
    return calls / (time.monotonic() - began), (server.cpu_seconds() - cpu) / calls


def main() -> None:
    os.sched_setaffinity(0, {rig.LOAD_CORE})
    ids = itertools.count()
    with rig.sidecar() as server:
        load(server, None, ids)
        # In turns, so that a drift of the machine's speed falls on all alike.
        rounds = [[load(server, field, ids) for field in CASES.values()] for _ in range(ROUNDS)]
    medians = [
        [statistics.median(values) for values in zip(*case, strict=True)]
        for case in zip(*rounds, strict=True)
    ]
    rig.print_table(
        ["Each call has", "Calls/s", "Share", "CPU µs a call"],
        [
            [name, f"{rate:,.0f}", f"{rate / medians[0][0]:.0%}", f"{cpu * 1e6:.0f}"]
            for name, (rate, cpu) in zip(CASES, medians, strict=True)
        ],
    )
    print()
    rig.print_table(["Distinct runs", "Sidecar's RSS, MB"], list(memory_as_runs_pile_up()))


def memory_as_runs_pile_up() -> Iterator[list[str]]:
    ids = itertools.count()
    with rig.sidecar() as server:
        for _ in range(5):
            for _ in range(10):
                load(server, "run_id", ids)
            yield [f"{next(ids):,}", f"{server.process.memory_info().rss / 1e6:.0f}"]


if __name__ == "__main__":
    main()
