"""Who has which worker of a pool, and who may have the next."""

import time
from dataclasses import dataclass, field

from toolcar.executors.python.lanes import Lane, Lease
from toolcar.executors.python.worker import Worker

# A lane may hold this many times the workers that are left: 24 of 32, the next 6 of the 8.
_SHARE = 3


@dataclass(slots=True, kw_only=True)
class Roster:
    """A worker is idle, or leased to one lane. One that is leaving is not listed."""

    concurrent: bool
    min_workers: int
    max_workers: int
    several_lanes: bool
    # The one that worked last is at the end.
    idle: list[Worker] = field(default_factory=list)
    leases: dict[Worker, Lease] = field(default_factory=dict)
    # The lanes with a queue, in the order of their turn.
    waiting: dict[Lane, None] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.idle) + len(self.leases)

    def claim(self, lane: Lane) -> Worker | None:
        if lane.shared:
            return lane.shared
        # The last idle worker stays warm for the first call of another tool.
        spare = self.several_lanes and lane.held > 0 and not self.concurrent
        if len(self.idle) <= spare or self.allowance(lane) < 1:
            return None
        index, last = -1, self.idle[-1]
        if last.lane != lane.name and (self.concurrent or last.demoted):
            # What a call left running on the loop, or a low priority, should trouble only its tool.
            index = next((n for n, w in enumerate(self.idle) if w.lane == lane.name), 0)
        worker = self.idle.pop(index)
        worker.lane = lane.name
        self.leases[worker] = Lease(lane)
        lane.held += 1
        if self.concurrent:
            lane.shared = worker
        return worker

    def allowance(self, lane: Lane) -> int:
        """How many more workers the lane may take."""
        free = self.max_workers - len(self.leases)
        if not self.several_lanes:
            return free
        return max((_SHARE * free - lane.held) // (_SHARE + 1), min(free, not lane.held))

    def release(self, worker: Worker) -> Lease:
        lease = self.leases.pop(worker)
        lease.lane.held -= 1
        if lease.recall:
            lease.recall.cancel()
        if lease.lane.shared is worker:
            lease.lane.shared = None
        return lease

    def rest(self, worker: Worker) -> None:
        worker.idle_since = time.monotonic()
        self.idle.append(worker)

    def requeue(self, lease: Lease, *, after: int) -> None:
        """Put back a lease's jobs but the first few. They must provably never have started."""
        lease.lane.take_back(lease.drop_jobs(after=after))
        self.waiting[lease.lane] = None
