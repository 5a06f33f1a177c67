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
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from contextvars import Context, ContextVar
from functools import partial
from typing import Any
from weakref import WeakSet

import psutil

from toolcar.core import processes

_STARTS_A_PROCESS = frozenset({"subprocess.Popen", "os.fork", "os.posix_spawn", "os.system"})
# A process's start time is reckoned from the time of boot, which is known to the second.
_START_TIME_ERROR = 2.0

_current: ContextVar["Offshoots | None"] = ContextVar("offshoots", default=None)
# Threads that outlived the call that started them. A library may lend them to any later call.
_leftover_threads: WeakSet[threading.Thread] = WeakSet()


class Offshoots:
    __slots__ = ("first_process_at", "futures", "threads", "timers")

    def __init__(self) -> None:
        self.futures: set[Future[Any] | asyncio.Future[Any]] = set()
        self.threads: list[threading.Thread] = []
        self.timers: WeakSet[asyncio.TimerHandle] = WeakSet()
        self.first_process_at: float | None = None

    def claim_context(self) -> None:
        """From here on, what the current task starts is this call's."""
        _current.set(self)

    def run(self, function: Callable[..., Any], /, *arguments: Any, **named: Any) -> Any:
        """Run a function in another thread, so that what it starts is this call's too."""
        token = _current.set(self)
        try:
            return function(*arguments, **named)
        finally:
            _current.reset(token)

    def release(self) -> None:
        """The call has ended in time, so what it left running is its own business."""
        if self.threads:
            _leftover_threads.update(self.threads)

    def add(self, future: Future[Any] | asyncio.Future[Any]) -> None:
        self.futures.add(future)
        future.add_done_callback(self.futures.discard)

    def cancel(self) -> bool:
        """Cancel what can be cancelled, and return whether there was a stray task or timer."""
        now = asyncio.get_running_loop().time()
        timers = [timer for timer in self.timers if not timer.cancelled() and timer.when() > now]
        for timer in timers:
            timer.cancel()
        cancelled = [future for future in list(self.futures) if future.cancel()]
        return bool(timers) or any(isinstance(future, asyncio.Task) for future in cancelled)

    def alive(self) -> bool:
        return (
            bool(self.futures)
            or any(thread.is_alive() for thread in self.threads)
            or any(map(_is_working, _leftover_threads))
            or self._has_processes()
        )

    def _has_processes(self) -> bool:
        if self.first_process_at is None:
            return False
        worker = os.getpid()
        for process in processes.offspring(os.getppid(), [worker]).get(worker, []):
            with contextlib.suppress(psutil.Error):
                if process.create_time() >= self.first_process_at - _START_TIME_ERROR:
                    return True
        return False


def track_offshoots(loop: asyncio.AbstractEventLoop) -> None:
    loop.set_task_factory(_create_task)
    loop.call_at = _tracked_timer(loop.call_at)  # type: ignore[method-assign,assignment]
    for executor in (ThreadPoolExecutor, ProcessPoolExecutor):
        executor.submit = _tracked_submit(executor.submit)  # type: ignore[method-assign]
    threading.Thread.start = _tracked_start(threading.Thread.start)  # type: ignore[method-assign]
    sys.addaudithook(_note_process)


def _create_task(loop: asyncio.AbstractEventLoop, coroutine: Any, **options: Any) -> Any:
    task = asyncio.Task(coroutine, loop=loop, **options)
    if offshoots := _current.get():
        offshoots.add(task)
    return task


def _tracked_timer(call_at: Callable[..., asyncio.TimerHandle]) -> Callable[..., Any]:
    def tracked(when: float, callback: Any, *arguments: Any, **named: Any) -> asyncio.TimerHandle:
        timer = call_at(when, callback, *arguments, **named)
        if offshoots := _current.get():
            offshoots.timers.add(timer)
        return timer

    return tracked


def _tracked_submit(submit: Callable[..., Future[Any]]) -> Callable[..., Future[Any]]:
    def tracked(pool: Executor, function: Any, /, *arguments: Any, **named: Any) -> Future[Any]:
        if not (offshoots := _current.get()):
            return submit(pool, function, *arguments, **named)
        if isinstance(pool, ThreadPoolExecutor):
            function = partial(offshoots.run, function)
        # The work is the call's, but the pool's threads and processes are not.
        future = Context().run(submit, pool, function, *arguments, **named)
        offshoots.add(future)
        return future

    return tracked


def _tracked_start(start: Callable[[threading.Thread], None]) -> Callable[..., None]:
    def tracked(thread: threading.Thread) -> None:
        if offshoots := _current.get():
            offshoots.threads.append(thread)
            thread.run = partial(offshoots.run, thread.run)  # type: ignore[method-assign]
        start(thread)

    return tracked


def _note_process(event: str, _: tuple[Any, ...]) -> None:
    if event in _STARTS_A_PROCESS and (offshoots := _current.get()):
        offshoots.first_process_at = offshoots.first_process_at or time.time()


def _is_working(thread: threading.Thread) -> bool:
    frame = sys._current_frames().get(thread.ident or 0) if thread.is_alive() else None
    return frame is not None and frame.f_globals["__name__"] not in ("threading", "selectors")
