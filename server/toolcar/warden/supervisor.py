"""The warden's loop. It is not asyncio's, because a running event loop must not be forked."""

import contextlib
import importlib
import math
import os
import selectors
import signal
import socket
import time
from collections import deque
from functools import partial
from typing import Any

import psutil

from toolcar.core import processes, wire
from toolcar.core.machine import Machine
from toolcar.warden.child import Child, condemn_hogs, own_bytes
from toolcar.warden.fork import fork_worker
from toolcar.warden.output import Output
from toolcar.worker.main import INTERRUPT
from toolcar.worker.printing import untagged

_MEMORY_POLL_SECONDS = 0.05
# Finding a worker's children reads the whole process table, so it is done less often.
_OFFSPRING_POLL_SECONDS = 1.0
_MAX_UNSENT_BYTES = 4 * 1024 * 1024


class Supervisor:
    def __init__(self, control: socket.socket, max_worker_bytes: int) -> None:
        self._control = control
        self._max_worker_bytes = max_worker_bytes
        self._machine = Machine()
        self._decoder = wire.Decoder()
        self._channels: deque[int] = deque()
        self._unsent = bytearray()
        self._children: dict[int, Child] = {}
        self._selector = selectors.PollSelector()
        self._wakeup, self._wakeup_end = os.pipe()
        self._front_alive = True
        self._memory_polled = self._offspring_polled = 0.0

    def run(self) -> None:
        processes.adopt_orphans()
        self._control.setblocking(False)
        os.set_blocking(self._wakeup_end, False)
        signal.set_wakeup_fd(self._wakeup_end, warn_on_full_buffer=False)
        # Only the front ends the warden, by closing its socket.
        for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, lambda *_: None)
        self._selector.register(self._control, selectors.EVENT_READ, self._obey)
        self._selector.register(self._wakeup, selectors.EVENT_READ, self._reap)
        try:
            while self._front_alive:
                for key, _ in self._selector.select(self._pause()):
                    key.data()
                self._watch()
                self._flush()
        finally:
            self._children.clear()
            self._kill_strays()
            self._wait_for_all()

    def _pause(self) -> float | None:
        if not self._children and not self._unsent:
            return None
        next_kill = min((child.kill_at for child in self._children.values()), default=math.inf)
        return max(0, min(_MEMORY_POLL_SECONDS, next_kill - time.monotonic()))

    def _obey(self) -> None:
        try:
            data, channels, _, _ = socket.recv_fds(self._control, 65536, 16)
        except ConnectionError:
            data, channels = b"", []
        self._front_alive = bool(data)
        self._channels += channels
        for message in self._decoder.feed(data):
            match message:
                case "preload", module:
                    importlib.import_module(module)
                case "spawn", worker:
                    self._spawn(worker)
                case "stop", worker, interrupt, grace:
                    self._stop(worker, interrupt, grace)

    def _spawn(self, worker: int) -> None:
        channel = self._channels.popleft()
        # What the collector never visits also stays shared between the forks.
        processes.collect_garbage_rarely()
        try:
            pid, pipe = fork_worker(channel, self._close_all)
        except OSError as error:
            self._tell("exited", worker, f"could not be started: {error.strerror}")
            return
        finally:
            os.close(channel)
        self._children[pid] = Child(worker, psutil.Process(pid))
        self._selector.register(
            pipe, selectors.EVENT_READ, partial(self._relay, worker, pipe, Output())
        )
        self._tell("spawned", worker, pid)

    def _close_all(self) -> None:
        for descriptor in [*self._selector.get_map(), self._wakeup_end, *self._channels]:
            os.close(descriptor)  # type: ignore[arg-type]

    def _stop(self, worker: int, interrupt: bool, grace: float) -> None:
        for pid, child in self._children.items():
            if child.worker == worker:
                child.kill_at = min(child.kill_at, time.monotonic() + grace)
                if interrupt:
                    os.kill(pid, INTERRUPT)

    def _relay(self, worker: int, pipe: int, output: Output) -> None:
        data = os.read(pipe, 65536)
        lines, dropped = output.feed(data)
        if (lines or dropped) and len(self._unsent) < _MAX_UNSENT_BYTES:
            self._tell("output", worker, list(map(untagged, lines)), dropped)
        if not data:
            self._selector.unregister(pipe)
            os.close(pipe)

    def _watch(self) -> None:
        now = time.monotonic()
        if now - self._memory_polled >= _MEMORY_POLL_SECONDS:
            self._memory_polled = now
            self._check_memory(now)
            for child in self._children.values():
                if child.is_spinning():
                    self._tell("spinning", child.worker)
        for pid, child in self._children.items():
            if child.kill_at <= now:
                child.kill_at = math.inf
                processes.kill_group(pid)
                os.kill(pid, signal.SIGKILL)

    def _check_memory(self, now: float) -> None:
        if now - self._offspring_polled >= _OFFSPRING_POLL_SECONDS:
            self._offspring_polled = now
            offspring = processes.offspring(os.getpid(), self._children)
            for pid, child in self._children.items():
                child.offspring_bytes = sum(map(own_bytes, offspring.get(pid, ())))
        condemn_hogs(self._children.values(), self._max_worker_bytes, self._machine)

    def _reap(self) -> None:
        os.read(self._wakeup, 4096)
        ended = False
        with contextlib.suppress(ChildProcessError):
            while (exited := os.waitpid(-1, os.WNOHANG))[0]:
                pid, status = exited
                if child := self._children.pop(pid, None):
                    ended = True
                    processes.kill_group(pid)
                    self._tell("exited", child.worker, child.cause or _cause(status))
        if ended:
            self._kill_strays()

    def _kill_strays(self) -> None:
        """Kill what no living worker owns, again and again: it may be forking meanwhile."""
        killed: set[psutil.Process] = set()
        while fresh := set(processes.offspring(os.getpid(), self._children).get(None, ())) - killed:
            killed |= fresh
            for process in fresh:
                with contextlib.suppress(psutil.Error):
                    process.kill()

    def _wait_for_all(self) -> None:
        psutil.wait_procs(psutil.Process().children(recursive=True), timeout=1)

    def _tell(self, *message: Any) -> None:
        self._unsent += wire.encode(*message)

    def _flush(self) -> None:
        if self._unsent:
            with contextlib.suppress(BlockingIOError, ConnectionError):
                del self._unsent[: self._control.send(self._unsent)]


def _cause(status: int) -> str:
    code = os.waitstatus_to_exitcode(status)
    return f"exited with status {code}" if code >= 0 else f"died: {signal.strsignal(-code)}"
