"""Tunes the thread with which grpcio passes each completed operation to the event loop."""

import contextlib
import os
import sys
import threading


def gather_completions() -> None:
    """On a single core, let it wait until the loop is idle, and not interrupt it for each one.

    That saves a sixth of an rpc's cost. With more cores it would wait behind a spinning tool.
    """
    if sys.platform == "linux" and len(os.sched_getaffinity(0)) == 1:
        for thread in threading.enumerate():
            if "_poll_wrapper" in thread.name and thread.native_id:
                with contextlib.suppress(OSError):  # A sandbox may forbid it.
                    os.sched_setscheduler(thread.native_id, os.SCHED_BATCH, os.sched_param(0))
