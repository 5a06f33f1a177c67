"""What recording costs a sidecar on one core, and how long a replay and a report take."""

import itertools
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import grpc

from benchmarks import rig
from toolcar.recording.files import open_recording
from toolcar.recording.format import encode_lines
from toolcar.v1 import service_pb2

_BATCH = 64
_BATCHES_A_TURN = 60
_TURNS = 12
_REPLAYED_CALLS = 10_000
_REPORTED_CALLS = 1_000_000


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "calls.jsonl")
        plain, recording = _microseconds_a_call(file)
        with open_recording(file) as recorded:
            calls = list(recorded.calls())

        def repeated(count: int) -> Path:
            with (path := Path(scratch, f"{count}.jsonl")).open("wb") as out:
                out.write(encode_lines([recorded.header]))
                for start in range(0, count, len(calls)):
                    out.write(encode_lines(calls[: count - start]))
            return path

        out = Path(scratch, "out")
        replay = _cost("replay", repeated(_REPLAYED_CALLS), rig.TOOLS, "--out", out)
        report = _cost("report", repeated(_REPORTED_CALLS), "--html", f"{out}.html")
    rows = [
        ["CPU a call, not recording", f"{plain:.1f} µs"],
        ["CPU a call, recording", f"{recording:.1f} µs"],
        ["Throughput lost on one core", f"{1 - plain / recording:.1%}"],
        ["Calls dropped", recorded.dropped],
        [f"Replay of {_REPLAYED_CALLS:,} calls", replay],
        [f"Report on {_REPORTED_CALLS:,} calls", report],
    ]
    rig.print_table(["Recording", "Measured"], rows)


def _microseconds_a_call(file: Path) -> list[float]:
    """Of all processes. The two sidecars take turns, so that the machine's moods hit both."""
    numbers, sent = itertools.count(), [0, 0]

    def load(server: rig.Server) -> None:
        with grpc.insecure_channel(server.address) as channel:
            send = channel.unary_unary("/toolcar.v1.ToolService/BatchCallTools")
            for _ in range(_BATCHES_A_TURN):
                request = service_pb2.BatchCallToolsRequest()
                # No key comes twice, so no cache of stand-ins flatters the result.
                for n in itertools.islice(numbers, _BATCH):
                    text = f'{{"resource_key": "orders-{n}", "window_days": {n % 365 + 1}}}'
                    request.calls.add(name="summary", arguments_json=text)
                send(request.SerializeToString())

    def spend(turns: int) -> list[float]:
        for index in [0, 1] * turns:
            load(servers[index])
            sent[index] += _BATCHES_A_TURN * _BATCH
        give_up = time.monotonic() + 10
        while _accounted_for(file) < sent[1] and time.monotonic() < give_up:
            time.sleep(0.2)
        return [server.cpu_seconds() for server in servers]

    # A pool that grew in only one of the two would cost more than recording does.
    common = rig.TOOLS, "--max-workers", 2
    with rig.sidecar(*common) as plain, rig.sidecar(*common, "--record", file) as recording:
        servers = [plain, recording]
        before, after = spend(2), spend(_TURNS)
        for server in servers:
            rig.require_no_failures(server)
    calls = _TURNS * _BATCHES_A_TURN * _BATCH
    return [(end - start) / calls * 1e6 for start, end in zip(before, after, strict=True)]


def _accounted_for(file: Path) -> int:
    with open_recording(file) as recording:
        return sum(1 for _ in recording.calls()) + recording.dropped


def _cost(*arguments: object) -> str:
    """The time that a command takes, and the memory of its largest process."""
    began = time.monotonic()
    command = [sys.executable, "-m", "toolcar", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"The {arguments[0]} failed.")
    return f"{time.monotonic() - began:.1f} s, {usage.ru_maxrss / 1024:.0f} MB"


if __name__ == "__main__":
    main()
