"""Hooks into the standard library, to credit what an async call starts to that call."""

import asyncio
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from contextvars import Context
from functools import partial, wraps
from multiprocessing.process import BaseProcess
from typing import Any

from toolcar.worker.offshoots import anyio_threads, current, starters

_STARTS_A_PROCESS = frozenset({"os.fork", "os.forkpty", "os.posix_spawn", "os.system"})


def track_offshoots(loop: asyncio.AbstractEventLoop) -> None:
    loop.set_task_factory(_create_task)
    loop.call_at = _tracked_timer(loop.call_at)  # type: ignore[method-assign,assignment]
    for executor in (ThreadPoolExecutor, ProcessPoolExecutor):
        executor.submit = _tracked_submit(executor.submit)  # type: ignore[method-assign]
    threading.Thread.start = _tracked_start(threading.Thread.start)  # type: ignore[method-assign]
    for kind, method in (subprocess.Popen, "__init__"), (BaseProcess, "start"):
        setattr(kind, method, _tracked_process(getattr(kind, method)))
    sys.addaudithook(_note_process)


def _create_task(loop: asyncio.AbstractEventLoop, coroutine: Any, **options: Any) -> Any:
    task = asyncio.Task(coroutine, loop=loop, **options)
    if offshoots := current.get():
        offshoots.add(task)
    return task


def _tracked_timer(call_at: Callable[..., asyncio.TimerHandle]) -> Callable[..., Any]:
    def tracked(when: float, callback: Any, *arguments: Any, **named: Any) -> asyncio.TimerHandle:
        timer = call_at(when, callback, *arguments, **named)
        if offshoots := current.get():
            offshoots.add_timer(timer)
        return timer

    return tracked


def _tracked_submit(submit: Callable[..., Future[Any]]) -> Callable[..., Future[Any]]:
    def tracked(pool: Executor, function: Any, /, *arguments: Any, **named: Any) -> Future[Any]:
        if not (offshoots := current.get()):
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
        if type(thread).__module__.startswith("anyio."):
            anyio_threads.add(thread)
        elif offshoots := current.get():
            offshoots.threads.append(thread)
            thread.run = partial(offshoots.run, thread.run)  # type: ignore[method-assign]
        start(thread)

    return tracked


def _tracked_process(start: Callable[..., None]) -> Callable[..., None]:
    @wraps(start)
    def tracked(process: Any, /, *arguments: Any, **named: Any) -> None:
        if offshoots := current.get():
            offshoots.note_process()
        start(process, *arguments, **named)
        if offshoots:
            starters[process] = offshoots

    return tracked


def _note_process(event: str, _: tuple[Any, ...]) -> None:
    if event in _STARTS_A_PROCESS and (offshoots := current.get()):
        offshoots.note_process()
