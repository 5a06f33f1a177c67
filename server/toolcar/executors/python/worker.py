"""The front's view of one worker process."""

import asyncio
import contextlib
import os
import time
from collections.abc import Callable
from typing import Any

from toolcar.core import log, wire
from toolcar.core.failure import SetupError
from toolcar.executors.python.warden_link import WardenLink

# From a call's deadline to the kill. Promised are 500 ms until the tool's code is gone.
GRACE_SECONDS = 0.25
# Stands for the module of a worker that runs the sidecar's own work.
OWN_JOBS = "toolcar"
# For exit handlers, when a worker is no longer needed.
_EXIT_SECONDS = 1.0
# A worker that computes for this long without answering a call gets a low priority.
_SPINNING_SECONDS = 0.05
_SPINNING_NICENESS = 15


class Worker(asyncio.Protocol):
    """Carries messages to and from a worker. What they mean is for its pool to say."""

    def __init__(self, warden: WardenLink, module: str) -> None:
        self.module = module
        self.pid = 0
        # The tool that it serves or served last.
        self.lane = ""
        self.idle_since = time.monotonic()
        self.gone = self.demoted = False
        # It died with a message unread.
        self.missed_a_message = False
        self.on_message: Callable[[Worker, wire.Message], None] = self._keep
        self.on_gone: Callable[[Worker], None] = lambda _: None
        self._warden = warden
        self._dismissed = self._killed = False
        self._heard_at = 0.0
        self._decoder = wire.Decoder()
        self._inbox: asyncio.Queue[wire.Message] = asyncio.Queue()
        self._transport: asyncio.Transport | None = None
        self._id, self._socket = warden.spawn(self)

    async def connect(self) -> None:
        await asyncio.get_running_loop().create_unix_connection(lambda: self, sock=self._socket)

    async def ask(self, request: bytes) -> Any:
        """One exchange of the handshake. Raises SetupError if the module does not load."""
        self.send(request)
        seconds = self._warden.import_timeout
        try:
            kind, answer = await asyncio.wait_for(self._inbox.get(), seconds)
        except TimeoutError:
            kind = "broken"
            answer = f"{self.module}: the import took over {seconds:g} s; raise --import-timeout"
        if kind == "broken":
            raise SetupError(answer)
        return answer

    def send(self, *parts: bytes) -> None:
        if self._transport and not self._transport.is_closing():
            self._transport.writelines(parts)
        else:
            self.missed_a_message = True

    def catch_up(self) -> None:
        """Handle all that the worker has sent so far, without waiting for the event loop."""
        while self._transport and not self._transport.is_closing():
            try:
                data = os.read(self._descriptor, 262_144)
            except OSError as error:
                self.missed_a_message |= isinstance(error, ConnectionError)
                return
            if not data:
                return
            self.data_received(data)

    def interrupt(self) -> None:
        """Stop a blocking call. The worker is not used again: its connections may be mid-reply."""
        self._dismissed = True
        self._warden.deaths["stopped"] += 1
        self._warden.stop(self._id, grace=GRACE_SECONDS, interrupt=True)

    def kill(self) -> None:
        if not self._killed:  # Each of a thousand overdue calls may ask for it.
            self._warden.deaths["stopped"] += not self._dismissed
            self._dismissed = self._killed = True
            self._warden.stop(self._id, grace=0)

    def dismiss(self) -> None:
        self._dismissed = True
        self._warden.stop(self._id, grace=_EXIT_SECONDS)
        (self._transport or self._socket).close()

    # From the socket.

    def connection_made(self, transport: Any) -> None:
        self._transport = transport
        self._descriptor = transport.get_extra_info("socket").fileno()

    def data_received(self, data: bytes) -> None:
        self._heard_at = time.monotonic()
        for message in self._decoder.feed(data):
            self.on_message(self, message)

    def connection_lost(self, error: Exception | None) -> None:
        # Linux resets the connection exactly when the other side closed it with data unread.
        self.missed_a_message |= isinstance(error, ConnectionError)
        self.gone = True
        self._warden.stop(self._id, grace=GRACE_SECONDS)
        self.on_gone(self)

    # From the warden.

    def spawned(self, pid: int) -> None:
        self.pid = pid

    def spinning(self) -> None:
        """A tool that spins must not delay the front's answers, the kills or the other tools.

        Only root can undo this, so it spares a worker that is importing or is merely busy.
        """
        silent = time.monotonic() - self._heard_at > _SPINNING_SECONDS
        if self.module != OWN_JOBS and self.lane and silent and not self.demoted:
            self.demoted = True
            with contextlib.suppress(OSError):
                os.setpriority(os.PRIO_PGRP, self.pid, _SPINNING_NICENESS)

    def output(self, lines: list[tuple[str, str]], dropped_bytes: int) -> None:
        source = {"module": self.module, "tool": self.lane, "worker": self.pid}
        for tool, text in lines:
            log.info("tool output", **source | {"tool": tool or self.lane}, text=text)
        if dropped_bytes:
            log.warning("tool output dropped", **source, bytes=dropped_bytes)

    def exited(self, cause: str) -> None:
        self._inbox.put_nowait(("broken", f"{self.module}: the worker {cause} during the import"))
        if not self._dismissed:
            self._warden.deaths["memory" if "memory" in cause else "crash"] += 1
            log.error(f"worker {cause}", module=self.module, tool=self.lane, worker=self.pid)
        if self._transport and not self.gone:
            # A process that it forked from C code may be keeping the socket open.
            self.catch_up()
            asyncio.get_running_loop().call_later(0.02, self._transport.abort)

    def _keep(self, _: "Worker", message: wire.Message) -> None:
        self._inbox.put_nowait(message)
