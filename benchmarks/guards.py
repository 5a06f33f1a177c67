"""What a run id and an idempotency key cost on the embedded store."""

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
ROUNDS = 12
ROUND_SECONDS = 0.5
# Every call has an id of its own, which is the most that the store can be asked to keep.
CASES = {"neither": None, "run_id": "run_id", "idempotency_key": "idempotency_key"}


def load(server: rig.Server, field: str | None, ids: Iterator[int]) -> tuple[float, float]:
    """Calls a second, and the server's CPU seconds for each."""
    with grpc.insecure_channel(server.address) as channel:
        send = channel.unary_unary("/toolcar.v1.ToolService/BatchCallTools")
        began, cpu = time.monotonic(), server.cpu_seconds()

        def caller(_: int) -> int:
            call = api.CallToolRequest(name="summary", arguments_json=json.dumps(SMALL))
            request, count = api.BatchCallToolsRequest(calls=[call] * BATCH), 0
            # Without a field the ids go to a copy, so that the callers are as busy in each case.
            marked = request if field else api.BatchCallToolsRequest(calls=request.calls)
            while time.monotonic() < began + ROUND_SECONDS:
                for each in marked.calls:
                    setattr(each, field or "run_id", f"{next(ids):032}")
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


if __name__ == "__main__":
    main()
