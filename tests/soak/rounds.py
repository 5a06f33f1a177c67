"""Rounds of load and trouble. After each, the sidecar comes to rest and is measured."""

import asyncio
import contextlib
import random
import signal
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import grpc
import psutil

from harness import Sidecar, eventually
from soak.books import Books
from soak.callers import Callers
from valkey import Valkey

TOOLS = Path(__file__).parent / "tools"
# The warden, three warm workers for the blocking tools and two for the async one.
_PROCESSES_AT_REST = 6
# The allocator keeps some of what was freed.
_MEMORY_SLACK_MB = 40


class Footprint(NamedTuple):
    processes: int
    descriptors: int
    memory_mb: int


@dataclass
class Report:
    faults: list[str]
    endings: Counter
    troubles: Counter
    footprints: list[Footprint]
    latencies: list[float]

    def healthy_ms(self, share):
        return 1000 * sorted(self.latencies)[int(share * (len(self.latencies) - 1))]


class Soak:
    def __init__(self, sidecar, valkey, seed):
        self._sidecar, self._valkey = sidecar, valkey
        self._front = psutil.Process(sidecar.process.pid)
        self.books = Books(random.Random(seed))
        self.troubles, self.latencies = Counter(), []

    async def round(self, seconds):
        end = time.monotonic() + seconds

        async def repeat(action, rest):
            while time.monotonic() < end:
                await action()
                await asyncio.sleep(min(rest, end - time.monotonic()))

        async with grpc.aio.insecure_channel(self._sidecar.address) as channel:
            callers = Callers(self._sidecar.address, channel, self.books)
            async with asyncio.TaskGroup() as tasks:
                for caller, rest in callers.all().items():
                    tasks.create_task(repeat(caller, rest))
                for trouble, rest in (self._kill_a_worker, 1), (self._reload, 10):
                    tasks.create_task(repeat(trouble, rest))
                await asyncio.sleep(seconds / 2)
                await asyncio.to_thread(self._restart_valkey)
        self.latencies += callers.latencies

    def footprint_at_rest(self):
        """A reload lets go of the spare workers, which would otherwise stay for a minute."""
        # The last calls of vanished callers may grow the new pools too. A leak outlasts all tries.
        for _ in range(4):
            self._sidecar.process.send_signal(signal.SIGHUP)
            time.sleep(1)
            with contextlib.suppress(AssertionError):
                eventually(lambda: len(self._sidecar.descendants()) == _PROCESSES_AT_REST, 6)
                break
        (warden,) = self._front.children()
        # The pool of connections to the store is bounded, and fills up by chance.
        pooled = [c for c in self._front.net_connections() if self._valkey.port in c.raddr]
        return Footprint(
            len(self._sidecar.descendants()),
            self._front.num_fds() + warden.num_fds() - len(pooled),
            (self._front.memory_info().rss + warden.memory_info().rss) >> 20,
        )

    async def _kill_a_worker(self):
        with contextlib.suppress(psutil.NoSuchProcess):
            workers = await asyncio.to_thread(lambda: self._front.children()[0].children())
            self.books.random.choice(workers).kill()
            self.troubles["killed workers"] += 1

    async def _reload(self):
        await asyncio.sleep(1)
        self._sidecar.process.send_signal(signal.SIGHUP)
        self.troubles["reloads"] += 1

    def _restart_valkey(self):
        self._valkey.stop()
        time.sleep(0.3)
        eventually(self._valkey.start)
        self.troubles["Valkey restarts"] += 1


def soak(rounds, seconds, seed):
    """Run this many rounds of this many seconds each."""
    with (
        tempfile.NamedTemporaryFile("r") as ledger,
        Valkey("--appendonly", "yes", "--appendfsync", "always") as valkey,
        # With a short pause, or one unlucky streak would spare the payments a whole round.
        Sidecar(
            TOOLS, "--state", valkey.url, "--breaker-pause", 0.2, env={"LEDGER": ledger.name}
        ) as sidecar,
    ):
        run, footprints = Soak(sidecar, valkey, seed), []

        async def run_rounds():
            for _ in range(rounds):
                await run.round(seconds)
                footprints.append(await asyncio.to_thread(run.footprint_at_rest))

        asyncio.run(run_rounds())
        if status := sidecar.stop():
            run.books.faults.append(f"the sidecar exited with status {status}")
        run.books.audit(ledger.read(), sidecar.log)
        surprises = [f"the log has {line}" for line in sidecar.events("library message")]
    faults = [*run.books.faults, *surprises, *_growth(footprints)]
    return Report(faults, run.books.endings, run.troubles, footprints, run.latencies)


def _growth(footprints):
    first, last = footprints[0], footprints[-1]
    if last.processes != _PROCESSES_AT_REST:
        yield f"{last.processes} processes are left"
    # A worker may just be leaving, with its socket and its pipe.
    if last.descriptors > first.descriptors + 4:
        yield f"descriptors grew from {first.descriptors} to {last.descriptors}"
    if last.memory_mb > first.memory_mb + _MEMORY_SLACK_MB:
        yield f"memory grew from {first.memory_mb} to {last.memory_mb} MB"
