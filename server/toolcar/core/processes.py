"""Finds the processes that belong to a worker, also those that left its group or its tree."""

import contextlib
import ctypes
import gc
import os
import signal
import sys
from collections.abc import Collection

import psutil

# Set in each worker and inherited by what it starts.
OWNER_VARIABLE = "TOOLCAR_WORKER_PID"

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36


def collect_garbage_rarely() -> None:
    """Leave out what start-up built, and do not stop for every few hundred parsed values."""
    gc.freeze()
    gc.set_threshold(10_000, 10, 10)


def adopt_orphans() -> None:
    """Make descendants that lose their parent children of this process, and not of init."""
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)


def die_with_parent() -> None:
    _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def kill_group(leader: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def offspring(warden: int, workers: Collection[int]) -> dict[int | None, list[psutil.Process]]:
    """What each of these workers has started, by its pid; under None, what none of them owns."""
    owners: dict[int, int | None] = {pid: pid for pid in workers}
    found: dict[int | None, list[psutil.Process]] = {}
    # psutil lists a parent before its children.
    for process in psutil.Process(warden).children(recursive=True):
        if process.pid in workers:
            continue
        with contextlib.suppress(psutil.Error, ProcessLookupError):
            if process.status() != psutil.STATUS_ZOMBIE:
                parent = process.ppid()
                owner = owners.get(parent) if parent != warden else _owner_of_orphan(process)
                owners[process.pid] = owner = owner if owner in workers else None
                found.setdefault(owner, []).append(process)
    return found


def _owner_of_orphan(process: psutil.Process) -> int:
    with contextlib.suppress(psutil.AccessDenied, KeyError, ValueError):
        return int(process.environ()[OWNER_VARIABLE])
    return os.getpgid(process.pid)


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, ctypes.c_ulong(value), 0, 0, 0)
