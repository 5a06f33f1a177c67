"""Standard input and output for the SDK, each on a thread that the exit does not wait for.

Threads, since an event loop cannot watch a plain file. The SDK's own are awaited for each line,
which costs more than a call does, and its reader would hold up the exit until the next line.
"""

import asyncio
import contextlib
import os
import queue
import threading
from collections.abc import AsyncIterator

_LINES_AHEAD = 16


class Input:
    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._lines: asyncio.Queue[bytes] = asyncio.Queue()
        self._room = threading.Semaphore(_LINES_AHEAD)
        threading.Thread(target=self._read, daemon=True).start()

    async def lines(self) -> AsyncIterator[bytes]:
        # Not decoded, so that bad UTF-8 is refused and not replaced inside an argument.
        while line := await self._lines.get():
            self._room.release()
            if not line.isspace():
                yield line

    def end(self) -> None:
        self._lines.put_nowait(b"")

    def _read(self) -> None:
        with contextlib.suppress(RuntimeError):  # The loop has ended.
            with contextlib.suppress(OSError), os.fdopen(0, "rb", closefd=False) as source:
                # Of any length: the writer owns this process, and a part of a message has no id
                # to refuse it by. Arguments that are too long get their typed error.
                for line in source:
                    self._room.acquire()
                    self._loop.call_soon_threadsafe(self._lines.put_nowait, line)
            self._loop.call_soon_threadsafe(self.end)


class Output:
    def __init__(self) -> None:
        # Done once all is written after `end`, or the host has closed its side.
        self.closed = asyncio.get_running_loop().create_future()
        self._texts: queue.SimpleQueue[str] = queue.SimpleQueue()
        # From here on a stray `print` goes to the log, and cannot corrupt the protocol.
        self._sink = os.fdopen(os.dup(1), "wb")
        os.dup2(2, 1)
        threading.Thread(target=self._write, daemon=True).start()

    async def write(self, text: str) -> None:
        self._texts.put(text)

    async def flush(self) -> None:
        """The thread does, whenever it has caught up."""

    def end(self) -> None:
        self._texts.put("")

    def _write(self) -> None:
        with contextlib.suppress(OSError), self._sink as sink:
            while text := self._texts.get():
                sink.write(text.encode())
                if self._texts.empty():
                    sink.flush()
        with contextlib.suppress(RuntimeError):  # The loop has ended.
            self.closed.get_loop().call_soon_threadsafe(self.closed.set_result, None)
