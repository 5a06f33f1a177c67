"""Runs a server, with all its processes, on one core and the load on another, on loopback."""

import contextlib
import os
import re
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

HERE = Path(__file__).parent
TOOLS = HERE / "tools"
SECONDS = float(os.environ.get("BENCH_SECONDS", "3"))
WARM_UP_SECONDS = 1
_CORES = sorted(os.sched_getaffinity(0))
SERVER_CORE, LOAD_CORE = _CORES[0], _CORES[-1]


@dataclass
class Server:
    port: int
    process: psutil.Process
    log: Path
    start_seconds: float

    @property
    def address(self) -> str:
        return f"127.0.0.1:{self.port}"

    def _family(self) -> list[psutil.Process]:
        return [self.process, *self.process.children(recursive=True)]

    def cpu_seconds(self) -> float:
        return sum(sum(process.cpu_times()[:4]) for process in self._family())

    def memory_mb(self) -> float:
        """The proportional set size of all its processes together."""
        return sum(process.memory_full_info().pss for process in self._family()) / 1e6


@dataclass
class Load:
    """What a load generator saw: the latency, in seconds, of each request that it measured."""

    latencies: Sequence[float]
    seconds: float
    calls_each: int = 1

    @property
    def rate(self) -> float:
        return len(self.latencies) * self.calls_each / self.seconds

    def percentile_ms(self, percent: int) -> float:
        return statistics.quantiles(self.latencies, n=100)[percent - 1] * 1000


def pinned(core: int, command: Sequence[object]) -> list[str]:
    return ["taskset", "--cpu-list", str(core), *map(str, command)]


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextlib.contextmanager
def server(
    command: Callable[[int], Sequence[object]],
    env: Mapping[str, str] | None = None,
    *,
    pin: bool = True,
) -> Iterator[Server]:
    """Start `command(port)`, and wait until it listens on that port."""
    port = free_port()
    words = pinned(SERVER_CORE, command(port)) if pin else list(map(str, command(port)))
    with tempfile.TemporaryDirectory() as scratch, Path(scratch, "log").open("wb") as log:
        began = time.monotonic()
        environment = {**os.environ, "XDG_STATE_HOME": scratch, **(env or {})}
        process = psutil.Popen(words, stdout=log, stderr=log, env=environment, cwd=HERE.parent)
        try:
            while not _listens(port):
                if process.poll() is not None or time.monotonic() - began > 120:
                    sys.exit(f"{words} did not start:\n{Path(log.name).read_text()}")
                time.sleep(0.005)
            yield Server(port, process, Path(log.name), time.monotonic() - began)
        finally:
            process.terminate()
            process.wait()


def sidecar(
    folder: Path = TOOLS, *flags: object, env: Mapping[str, str] | None = None, pin: bool = True
) -> contextlib.AbstractContextManager[Server]:
    command = [sys.executable, "-m", "toolcar", "serve", folder, *flags, "--listen"]
    return server(lambda port: [*command, f"127.0.0.1:{port}"], env, pin=pin)


def h2load(url: str, body: bytes, headers: Mapping[str, str], *flags: object) -> Load:
    if not shutil.which("h2load"):
        sys.exit("The benchmark needs h2load, which Debian has in nghttp2-client.")
    with tempfile.TemporaryDirectory() as scratch:
        data, times = Path(scratch, "body"), Path(scratch, "times")
        data.write_bytes(body)
        command = ["h2load", url, f"--data={data}", f"--log-file={times}", *flags]
        command += [f"--duration={SECONDS * 1000:.0f}ms", f"--warm-up-time={WARM_UP_SECONDS}"]
        command += [f"--header={name}: {value}" for name, value in headers.items()]
        report = subprocess.check_output(pinned(LOAD_CORE, command), text=True)
        if not re.search(r" 0 failed, 0 errored", report):
            sys.exit(f"Some requests failed:\n{report}")
        rows = times.read_text().splitlines()
    return Load([int(row.split()[2]) / 1e6 for row in rows], SECONDS)


def grpc_load(target: Server, method: str, request: bytes, callers: int) -> Load:
    """Native load on a unary rpc, given as `package.Service/Method`."""
    frame = b"\0" + len(request).to_bytes(4) + request
    headers = {"content-type": "application/grpc", "te": "trailers"}
    load = h2load(f"http://{target.address}/{method}", frame, headers, "-c1", f"-m{callers}")
    require_no_failures(target)
    return load


def client_load(kind: str, address: str, tool: str, callers: int, arguments: str = "") -> Load:
    """Load through a Python client; benchmarks/python_load.py has the kinds."""
    command = [sys.executable, "-m", "benchmarks.python_load", kind, address, tool, callers]
    return program_load(command, arguments)


def program_load(command: Sequence[object], input: str = "") -> Load:
    """Load from a program that prints the latency of each call."""
    output = subprocess.check_output(
        pinned(LOAD_CORE, command), input=input, text=True, cwd=HERE.parent
    )
    return Load([float(word) for word in output.split()], SECONDS)


def require_no_failures(target: Server) -> None:
    # A load generator cancels what is in flight when its time is up.
    if failure := re.search(r'.*"call failed"(?!.*CANCELLED).*', target.log.read_text()):
        sys.exit(f"Some calls failed:\n{failure[0]}")


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    for row in [header, ["---"] * len(header), *rows]:
        print("|", " | ".join(map(str, row)), "|", flush=True)


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
