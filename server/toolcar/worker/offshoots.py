"""Keeps track of the tasks, timers, threads and processes that each async call starts.

Cancelling a task stops none of them, and any of them can have the call's side effect.
"""

import asyncio
import contextlib
import os
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import Context, ContextVar
from types import FrameType
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

import psutil

from toolcar.core import processes

# A process's start time is reckoned from the time of boot, which is known to the second.
_START_TIME_ERROR = 2.0

current: ContextVar["Offshoots | None"] = ContextVar("offshoots", default=None)
# Threads that outlived the call that started them. A library may lend them to any later call.
_leftover_threads: WeakSet[threading.Thread] = WeakSet()
# anyio lends its threads to any call, and runs each piece of work in that call's context.
anyio_threads: WeakSet[threading.Thread] = WeakSet()
# The call that started each process, where that is known.
starters: "WeakKeyDictionary[Any, Offshoots]" = WeakKeyDictionary()


class Offshoots:
    __slots__ = ("first_process_at", "futures", "threads", "timers")

    def __init__(self) -> None:
        self.futures: set[Future[Any] | asyncio.Future[Any]] = set()
        self.threads: list[threading.Thread] = []
        # Most calls set none, and a WeakSet is slow to make.
        self.timers: WeakSet[asyncio.TimerHandle] | None = None
        self.first_process_at: float | None = None

    def claim_context(self) -> None:
        """From here on, what the current task starts is this call's."""
        current.set(self)

    def run(self, function: Callable[..., Any], /, *arguments: Any, **named: Any) -> Any:
        """Run a function in another thread, so that what it starts is this call's too."""
        token = current.set(self)
        try:
            return function(*arguments, **named)
        finally:
            current.reset(token)

    def release(self) -> None:
        """The call has ended in time, so what it left running is its own business."""
        if self.threads:
            _leftover_threads.update(self.threads)

    def add(self, future: Future[Any] | asyncio.Future[Any]) -> None:
        self.futures.add(future)
        future.add_done_callback(self.futures.discard)

    def note_process(self) -> None:
        self.first_process_at = self.first_process_at or time.time()

    def add_timer(self, timer: asyncio.TimerHandle) -> None:
        if self.timers is None:
            self.timers = WeakSet()
        self.timers.add(timer)

    def cancel(self) -> bool:
        """Cancel what can be cancelled, and return whether there was a stray task or timer."""
        now = asyncio.get_running_loop().time()
        timers = [
            timer for timer in self.timers or () if not timer.cancelled() and timer.when() > now
        ]
        for timer in timers:
            timer.cancel()
        cancelled = [future for future in list(self.futures) if future.cancel()]
        return bool(timers) or any(isinstance(future, asyncio.Task) for future in cancelled)

    def alive(self) -> bool:
        return (
            bool(self.futures)
            or any(thread.is_alive() for thread in self.threads)
            or any(map(_is_working, _leftover_threads))
            or self in map(_borrower, anyio_threads)
            or self._has_processes()
        )

    def _has_processes(self) -> bool:
        if self.first_process_at is None:
            return False
        worker = os.getpid()
        others = {child.pid for child, starter in list(starters.items()) if starter is not self}
        for process in processes.offspring(os.getppid(), [worker]).get(worker, []):
            with contextlib.suppress(psutil.Error):
                if process.pid in others or process.ppid() in others:
                    others.add(process.pid)
                elif process.create_time() >= self.first_process_at - _START_TIME_ERROR:
                    return True
        return False


def _borrower(thread: threading.Thread) -> Offshoots | None:
    """The call that one of anyio's threads is working for."""
    frame = _frame_of(thread)
    while frame:
        if frame.f_globals.get("__name__", "").startswith("anyio."):
            for value in frame.f_locals.values():
                if type(value) is Context:
                    return value.get(current)
        frame = frame.f_back
    return None


def _is_working(thread: threading.Thread) -> bool:
    frame = _frame_of(thread)
    return frame is not None and frame.f_globals.get("__name__") not in ("threading", "selectors")


def _frame_of(thread: threading.Thread) -> FrameType | None:
    return sys._current_frames().get(thread.ident or 0) if thread.is_alive() else None
