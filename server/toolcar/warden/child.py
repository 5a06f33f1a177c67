"""The warden's view of one worker: what it uses, and when it is to be killed."""

import contextlib
import math
from collections.abc import Collection
from dataclasses import dataclass

import psutil

from toolcar.core.machine import Machine

# Processor time is counted in hundredths of a second.
_MORE_THAN_A_TICK = 0.015


@dataclass(eq=False)
class Child:
    worker: int
    process: psutil.Process
    kill_at: float = math.inf
    cause: str = ""
    offspring_bytes: int = 0
    # How often it had slept when it was last seen running, and its processor time since then.
    _sleeps: int = -1
    _seconds: float = 0.0

    def is_spinning(self) -> bool:
        """Whether it has computed for a while and never slept. Waiting for a core is not that."""
        with contextlib.suppress(psutil.Error):
            if self.process.status() == psutil.STATUS_RUNNING:
                sleeps = self.process.num_ctx_switches().voluntary
                seconds = sum(self.process.cpu_times()[:2])
                if sleeps == self._sleeps:
                    return seconds - self._seconds > _MORE_THAN_A_TICK
                self._sleeps, self._seconds = sleeps, seconds
        return False

    def condemn(self, cause: str) -> None:
        self.kill_at, self.cause = 0, self.cause or cause


def condemn_hogs(children: Collection[Child], max_bytes: int, machine: Machine) -> None:
    sizes = {child: own_bytes(child.process) + child.offspring_bytes for child in children}
    for child, size in sizes.items():
        if size > max_bytes:
            remedy = "to allow more, raise --worker-memory-mb"
            child.condemn(f"was killed for using over {max_bytes >> 20} MiB; {remedy}")
    # When a container runs out, the kernel may kill all that is in it.
    tenth = machine.memory_bytes // 10
    largest = max(sizes, key=sizes.__getitem__, default=None)
    if largest and sizes[largest] > tenth and machine.free_bytes() < tenth:
        largest.condemn("was killed because memory is nearly used up")


def own_bytes(process: psutil.Process) -> int:
    """Resident memory, less mapped files: the kernel can take those back."""
    try:
        memory = process.memory_info()
    except psutil.Error:
        return 0
    return memory.rss - getattr(memory, "shared", 0)
