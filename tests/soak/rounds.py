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

import grpc
import psutil

from harness import Sidecar, eventually
from soak import footprint
from soak.books import Books
from soak.callers import Callers
from valkey import Valkey

TOOLS = Path(__file__).parent / "tools"


@dataclass
class Report:
    faults: list[str]
    endings: Counter
    troubles: Counter
    footprints: list[footprint.Footprint]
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
            await action()
            while time.monotonic() + rest < end:
                await asyncio.sleep(rest)
                await action()

        async with grpc.aio.insecure_channel(self._sidecar.address) as channel:
            callers = Callers(self._sidecar.address, channel, self.books)
            async with asyncio.TaskGroup() as tasks:
                for caller, rest in callers.all().items():
                    tasks.create_task(repeat(caller, rest))
                for trouble, rest in (self._kill_a_worker, 1), (self._reload, 10):
                    tasks.create_task(repeat(trouble, rest))
                tasks.create_task(callers.deaf(seconds))
                tasks.create_task(callers.unlucky())
                await asyncio.sleep(seconds / 2)
                await asyncio.to_thread(self._restart_valkey)
        self.latencies += callers.latencies

    async def _kill_a_worker(self):
        await asyncio.to_thread(eventually, self._try_to_kill_a_worker)
        self.troubles["killed workers"] += 1

    def _try_to_kill_a_worker(self):
        with contextlib.suppress(psutil.NoSuchProcess, IndexError):
            self.books.random.choice(self._front.children()[0].children()).kill()
            return True
        return False

    async def _reload(self):
        await asyncio.sleep(1)
        self._sidecar.process.send_signal(signal.SIGHUP)
        self.troubles["reloads"] += 1

    def _restart_valkey(self):
        with footprint.awaiting_log(self._sidecar, "the state store is down"):
            self._valkey.stop()
        with footprint.awaiting_log(self._sidecar, "the state store is back"):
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
                first = footprints[0] if footprints else None
                footprints.append(
                    await asyncio.to_thread(footprint.at_rest, sidecar, valkey.port, first)
                )

        asyncio.run(run_rounds())
        if status := sidecar.stop():
            run.books.faults.append(f"the sidecar exited with status {status}")
        run.books.audit(ledger.read(), sidecar.log)
        surprises = [f"the log has {line}" for line in sidecar.events("library message")]
    faults = [*run.books.faults, *surprises, *footprint.growth(footprints[0], footprints[-1])]
    return Report(faults, run.books.endings, run.troubles, footprints, run.latencies)
