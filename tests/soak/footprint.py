"""What the sidecar holds when it is at rest, which must not grow from round to round."""

import contextlib
import signal
import time
from typing import NamedTuple

import psutil

from harness import eventually

# The warden, three warm workers for the blocking tools and two for the async one.
_PROCESSES_AT_REST = 6
# For results, runs, records, the secret and the probe. Each is opened when it is first needed.
_MAX_STORE_CONNECTIONS = 5
# The allocator keeps some of what was freed.
_MEMORY_SLACK_MB = 40
_STILL_SECONDS = 0.3
_PATIENCE_SECONDS = 60


class Footprint(NamedTuple):
    processes: int
    descriptors: int
    memory_mb: int


def at_rest(sidecar, store_port, first):
    """Wait for the sidecar to be as small as it was at `first`. A leak outlasts the wait."""
    give_up = time.monotonic() + _PATIENCE_SECONDS
    while True:
        # A reload lets go of the spare workers, which would otherwise stay for a minute. The last
        # calls of vanished callers may grow the new pools too.
        reload(sidecar)
        with contextlib.suppress(AssertionError):
            eventually(lambda: len(sidecar.descendants()) == _PROCESSES_AT_REST, 3)
        before = _measure(sidecar, store_port)
        time.sleep(_STILL_SECONDS)
        now = _measure(sidecar, store_port)
        is_still = (now.processes, now.descriptors) == (before.processes, before.descriptors)
        if (is_still and not any(growth(first or now, now))) or time.monotonic() > give_up:
            return now


def growth(first, last):
    if last.processes != _PROCESSES_AT_REST:
        yield f"{last.processes} processes are left"
    if last.descriptors > first.descriptors:
        yield f"descriptors grew from {first.descriptors} to {last.descriptors}"
    if last.memory_mb > first.memory_mb + _MEMORY_SLACK_MB:
        yield f"memory grew from {first.memory_mb} to {last.memory_mb} MB"


def reload(sidecar):
    with awaiting_log(sidecar, "reloaded"):
        sidecar.process.send_signal(signal.SIGHUP)


@contextlib.contextmanager
def awaiting_log(sidecar, event):
    """On leaving, wait until the sidecar has logged this event once more."""
    text = f'"event":"{event}'
    earlier = sidecar.log.count(text)
    yield
    eventually(lambda: sidecar.log.count(text) > earlier, _PATIENCE_SECONDS)


def _measure(sidecar, store_port):
    front = psutil.Process(sidecar.process.pid)
    (warden,) = front.children()
    connected = sum(
        store_port in each.raddr and each.status == psutil.CONN_ESTABLISHED
        for each in front.net_connections()
    )
    return Footprint(
        len(sidecar.descendants()),
        front.num_fds() + warden.num_fds() - min(connected, _MAX_STORE_CONNECTIONS),
        (front.memory_info().rss + warden.memory_info().rss) >> 20,
    )
