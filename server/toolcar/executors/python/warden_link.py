"""The front's end of its line to the warden, which it starts, and starts again if it dies."""

import asyncio
import contextlib
import itertools
import os
import socket
import subprocess
import sys
from collections import Counter
from typing import Any, Protocol

from toolcar.core import log, processes, wire
from toolcar.core.machine import Machine
from toolcar.executors.python.settings import WorkerSettings


class Ward(Protocol):
    """Hears what the warden reports of one worker."""

    pid: int

    def spawned(self, pid: int) -> None: ...
    def spinning(self) -> None: ...
    def output(self, lines: list[tuple[str, str]], dropped_bytes: int) -> None: ...
    def exited(self, cause: str) -> None: ...


class WardenLink:
    def __init__(self, settings: WorkerSettings) -> None:
        self.machine = Machine()
        self.import_timeout = settings.import_timeout
        self.max_workers = settings.max_workers or int(min(32, max(8, 16 * self.machine.cpu_quota)))
        self._worker_memory_mb = settings.worker_memory_mb or min(
            1024, (self.machine.memory_bytes >> 20) // 2
        )
        # How many workers were "stopped" for a call, ran out of "memory" or had a "crash".
        self.deaths: Counter[str] = Counter()
        self._ids = itertools.count()
        self._wards: dict[int, Ward] = {}
        self._launch()
        self._listening = False

    def preload(self, module: str) -> None:
        """Have a library imported once for all workers. The warden does nothing else meanwhile."""
        with contextlib.suppress(ConnectionError):
            self._control.sendall(wire.encode("preload", module))

    def spawn(self, ward: Ward) -> tuple[int, socket.socket]:
        """Have a worker started. Return its id and the socket to it."""
        if not self._listening:
            self._listening = True
            asyncio.get_running_loop().add_reader(self._control, self._read)
            # uvloop has just made it non-blocking, and an order to stop must never be lost.
            self._control.setblocking(True)
        ours, theirs = socket.socketpair()
        worker = next(self._ids)
        self._wards[worker] = ward
        with theirs, contextlib.suppress(ConnectionError):
            message = wire.encode("spawn", worker)
            socket.send_fds(self._control, [message], [theirs.fileno()])
        return worker, ours

    def room_for(self, worker_bytes: int) -> int:
        """How many more workers of this size fit, with some memory left for those that run."""
        reserve = min(self.machine.memory_bytes // 5, 512 << 20)
        return max(0, (self.machine.free_bytes() - reserve) // worker_bytes)

    def stop(self, worker: int, *, grace: float, interrupt: bool = False) -> None:
        """Have a worker, and all that it started, killed unless it exits within the grace."""
        if worker in self._wards:
            with contextlib.suppress(ConnectionError):
                self._control.sendall(wire.encode("stop", worker, interrupt, grace))

    async def close(self, grace: float = 1.0) -> None:
        """Give workers that were let go the time to exit, then end the warden and the rest."""
        give_up = asyncio.get_running_loop().time() + grace
        while self._wards and asyncio.get_running_loop().time() < give_up:
            await asyncio.sleep(0.005)
        self._hang_up()
        self._wards.clear()
        await asyncio.to_thread(self._process.wait)

    def _launch(self) -> None:
        self._control, theirs = socket.socketpair()
        self._decoder = wire.Decoder()
        arguments = [str(theirs.fileno()), str(self._worker_memory_mb << 20)]
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "toolcar.warden", *arguments],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                # The sidecar's own settings include its secrets.
                env={k: v for k, v in os.environ.items() if not k.startswith("TOOLCAR_")},
                process_group=0,
            )

    def _hang_up(self) -> None:
        if self._listening:
            self._listening = False
            asyncio.get_running_loop().remove_reader(self._control)
        self._control.close()

    def _read(self) -> None:
        try:
            data = self._control.recv(262_144)
        except ConnectionError:
            data = b""
        if not data:
            self._replace_warden()
        for event, worker, *details in self._decoder.feed(data):
            self._deliver(event, worker, details)

    def _deliver(self, event: str, worker: int, details: list[Any]) -> None:
        if ward := self._wards.pop(worker, None) if event == "exited" else self._wards.get(worker):
            getattr(ward, event)(*details)

    def _replace_warden(self) -> None:
        self._hang_up()
        log.error("the warden died, and its workers with it", status=self._process.wait())
        self._launch()
        for worker, ward in list(self._wards.items()):
            if ward.pid:  # The kernel ends the worker, but not what that started.
                processes.kill_group(ward.pid)
            self._deliver("exited", worker, ["died with the warden"])
