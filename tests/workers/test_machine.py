"""Sizes come from the cgroup's limits."""

import math

import pytest

from harness import write_folder
from toolcar.core.machine import Machine

MIB = 1 << 20
VERSION_2 = {
    "proc/self/cgroup": "0::/pod/container\n",
    "sys/fs/cgroup/pod/cpu.max": "50000 100000\n",
    "sys/fs/cgroup/pod/memory.max": "max\n",
    "sys/fs/cgroup/pod/container/cpu.max": "max 100000\n",
    "sys/fs/cgroup/pod/container/memory.max": f"{256 * MIB}\n",
    "sys/fs/cgroup/pod/container/memory.current": f"{200 * MIB}\n",
    "sys/fs/cgroup/pod/container/memory.stat": f"anon 1\ninactive_file {44 * MIB}\n",
}
VERSION_1 = {
    "proc/self/cgroup": "4:memory:/not/mounted\n2:cpu,cpuacct:/not/mounted\n",
    "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us": "50000\n",
    "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us": "100000\n",
    "sys/fs/cgroup/memory/memory.limit_in_bytes": f"{256 * MIB}\n",
    "sys/fs/cgroup/memory/memory.usage_in_bytes": f"{200 * MIB}\n",
    "sys/fs/cgroup/memory/memory.stat": f"total_inactive_file {44 * MIB}\n",
}


@pytest.mark.parametrize("files", [VERSION_1, VERSION_2])
def test_the_tightest_limits_count(tmp_path, files):
    machine = Machine(write_folder(tmp_path, files))
    assert (machine.cpu_quota, machine.cpus) == (0.5, 1)
    assert (machine.memory_bytes, machine.free_bytes()) == (256 * MIB, 100 * MIB)


def test_without_a_cgroup_the_host_counts(tmp_path):
    machine = Machine(tmp_path)
    assert machine.cpu_quota == math.inf
    assert 0 < machine.free_bytes() <= machine.memory_bytes
