"""Makes a worker out of a fork of the warden."""

import atexit
import contextlib
import os
import signal
import socket
import sys
from collections.abc import Callable
from pathlib import Path

from toolcar.core import processes
from toolcar.worker import main, reporting


def fork_worker(channel: int, close_inherited: Callable[[], None]) -> tuple[int, int]:
    """Start a worker on this socket. Return its pid and the pipe that carries its output."""
    output, output_end = os.pipe()
    pid = os.fork()
    if pid:
        # Both sides set the group, so that it exists whichever runs first.
        with contextlib.suppress(OSError):
            os.setpgid(pid, pid)
        os.close(output_end)
        return pid, output
    status = 1
    try:
        os.close(output)
        close_inherited()
        _isolate(output_end)
        main.serve(socket.socket(fileno=channel))
        atexit._run_exitfuncs()
        status = 0
    except BaseException as error:
        print(reporting.exception_text(error), file=sys.stderr)
    finally:
        # Whatever happens, this process must not return into the warden's loop.
        with contextlib.suppress(BaseException):
            sys.stdout.flush()
        os._exit(status)


def _isolate(output: int) -> None:
    os.setpgid(0, 0)
    processes.die_with_parent()
    os.environ[processes.OWNER_VARIABLE] = str(os.getpid())
    with contextlib.suppress(OSError):
        # If memory runs out, the kernel should take a worker and not the front.
        Path("/proc/self/oom_score_adj").write_text("1000")
    signal.set_wakeup_fd(-1)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.close(output)
