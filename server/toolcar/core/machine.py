"""The processors and memory that this process may use: its cgroup's limits, or else the host's."""

import contextlib
import math
import os
from collections.abc import Iterator
from pathlib import Path

import psutil

# The files of the limit and the use of memory, and the line of memory.stat that is only cache.
_MEMORY_FILES = [
    ("memory.max", "memory.current", "inactive_file"),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
]


class Machine:
    def __init__(self, root: Path = Path("/")) -> None:
        self.memory_bytes: int = psutil.virtual_memory().total
        # In processors, as 0.5 for Kubernetes' `500m`. Infinite without a limit.
        self.cpu_quota = math.inf
        self._usage: tuple[Path, str] | None = None
        for group in _cgroups(root):
            self.cpu_quota = min(self.cpu_quota, _cpu_quota(group))
            for limit_file, usage_file, cache_line in _MEMORY_FILES:
                with contextlib.suppress(OSError, ValueError):
                    if (limit := int((group / limit_file).read_text())) < self.memory_bytes:
                        self.memory_bytes, self._usage = limit, (group / usage_file, cache_line)

    @property
    def cpus(self) -> int:
        return math.ceil(min(self.cpu_quota, os.cpu_count() or 1))

    def free_bytes(self) -> int:
        if self._usage is None:
            return int(psutil.virtual_memory().available)
        usage, cache_line = self._usage
        stats = dict(map(str.split, usage.with_name("memory.stat").read_text().splitlines()))
        return self.memory_bytes - int(usage.read_text()) + int(stats.get(cache_line, 0))


def _cgroups(root: Path) -> Iterator[Path]:
    """This process's groups and all above them, in either version's layout."""
    with contextlib.suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            group = Path(path.lstrip("/"))
            # In a container only the last part may be mounted, and then at the top.
            for folder in (group, *group.parents):
                yield root / "sys/fs/cgroup" / controllers / folder


def _cpu_quota(group: Path) -> float:
    for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
        with contextlib.suppress(OSError, ValueError):
            quota, period = map(int, " ".join((group / name).read_text() for name in names).split())
            if quota > 0:
                return quota / period
    return math.inf
