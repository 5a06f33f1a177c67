"""The one owner of worker state: which call runs where, who waits, and when to grow.

A worker is idle, leased to one lane (a tool), or leaving. The async calls of a lane share one
worker. A blocking worker runs one call at a time.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Any

from toolcar.core import wire
from toolcar.core.call import Call
from toolcar.core.codes import NOT_STARTED, UNKNOWN, ErrorCode, Execution
from toolcar.core.failure import Failure, Violation
from toolcar.executors.python.lanes import START_WINDOW_SECONDS, Job, Lane, Lease
from toolcar.executors.python.supply import Supply
from toolcar.executors.python.worker import GRACE_SECONDS, Worker

# How long calls wait before the pool asks whether more workers would help.
_GROWTH_SECONDS = 0.005
_IDLE_SECONDS = 60.0
# An impatient caller should not cost a worker whose call is about to end anyway.
_LINGER_SECONDS = 0.05
# A lane may hold this many times the workers that are left: 24 of 32, the next 6 of the 8.
_SHARE = 3


class Pool:
    def __init__(
        self,
        start_worker: Callable[[], Awaitable[Worker]],
        memory_room: Callable[[], int],
        *,
        concurrent: bool,
        min_workers: int,
        max_workers: int,
        several_lanes: bool,
    ) -> None:
        self._concurrent = concurrent
        self._min_workers = min(min_workers, max_workers)
        self._max_workers = max_workers
        self._several_lanes = several_lanes
        self._memory_room = memory_room
        self._supply = Supply(start_worker, self.adopt)
        self._idle: list[Worker] = []
        self._leases: dict[Worker, Lease] = {}
        self._lanes: dict[str, Lane] = {}
        # The lanes with a queue, in the order of their turn.
        self._waiting: dict[Lane, None] = {}
        self._loop = asyncio.get_running_loop()
        self._growth: asyncio.TimerHandle | None = None
        self._shrinking = self._loop.call_later(_IDLE_SECONDS, self._shrink)
        self._dispatch_due = self._closed = False

    def __len__(self) -> int:
        return len(self._idle) + len(self._leases)

    @property
    def busy(self) -> int:
        return len(self._leases)

    async def run(
        self, call: Call, lane_name: str, handler: str, payload: bytes, *, runs_tool: bool = True
    ) -> bytes:
        if call.cancelled or call.remaining <= 0:
            raise call.interruption()
        lane = self._lanes.get(lane_name) or self._lanes.setdefault(lane_name, Lane(lane_name))
        job = Job(call, lane, handler, payload, self._loop.create_future(), runs_tool)
        lane.queue[job.id] = job
        self._waiting[lane] = None
        # Not at once: the calls that arrived together should leave together.
        if not self._dispatch_due:
            self._dispatch_due = True
            self._loop.call_soon(self._dispatch)
        try:
            return await call.wait(job.future)
        finally:
            if job.future.cancelled():
                self._abandon(job)

    def adopt(self, worker: Worker) -> None:
        worker.on_message, worker.on_gone = self._on_message, self._on_gone
        if worker.gone:
            self._on_gone(worker)
        else:
            self._idle.insert(0, worker)
            self._dispatch()

    def close(self) -> None:
        self._closed = True
        self._supply.close()
        self._shrinking.cancel()
        for worker in [*self._idle, *self._leases]:
            worker.dismiss()

    # Giving calls to workers.

    def _claim(self, lane: Lane) -> Worker | None:
        if lane.shared:
            return lane.shared
        # The last idle worker stays warm for the first call of another tool.
        spare = self._several_lanes and lane.held > 0 and not self._concurrent
        if len(self._idle) <= spare or self._allowance(lane) < 1:
            return None
        index = -1
        if self._concurrent and self._idle[-1].lane != lane.name:
            # What a call left running on the loop should trouble only its own tool.
            index = next((n for n, w in enumerate(self._idle) if w.lane == lane.name), 0)
        worker = self._idle.pop(index)
        worker.lane = lane.name
        self._leases[worker] = Lease(lane)
        lane.held += 1
        if self._concurrent:
            lane.shared = worker
        return worker

    def _allowance(self, lane: Lane) -> int:
        """How many more workers the lane may take."""
        free = self._max_workers - len(self._leases)
        if not self._several_lanes:
            return free
        return max((_SHARE * free - lane.held) // (_SHARE + 1), min(free, not lane.held))

    def _dispatch(self) -> None:
        self._dispatch_due = False
        for lane in list(self._waiting):
            while lane.has_work() and (worker := self._claim(lane)):
                self._hand_over(worker, lane.take_all() if self._concurrent else lane.take())
            if not lane.queue:
                del self._waiting[lane]
        if len(self._waiting) > 1:
            first = next(iter(self._waiting))
            self._waiting[first] = self._waiting.pop(first)
        if self._waiting or not self._idle:
            self._consider_growth()

    def _hand_over(self, worker: Worker, jobs: list[Job]) -> None:
        lease, now = self._leases[worker], time.monotonic()
        start_by = now + START_WINDOW_SECONDS
        if len(jobs) > 1 and not self._concurrent:
            self._recall_later(worker, lease, start_by)
        for job in jobs:
            job.worker, lease.jobs[job.id] = worker, job
            if job.runs_tool:
                job.call.started = now
        worker.send(wire.encode("calls", [job.request() for job in jobs], start_by))

    def _recall_later(self, worker: Worker, lease: Lease, start_by: float) -> None:
        delay = 2 * START_WINDOW_SECONDS
        lease.recall = self._loop.call_later(delay, self._recall, worker, lease, start_by)

    def _recall(self, worker: Worker, lease: Lease, start_by: float) -> None:
        """Take back the calls that wait behind a slow one.

        A worker answers each call before it looks at the clock for the next. So once the
        window has closed, only the first unanswered call can have started.
        """
        if time.monotonic() <= start_by:  # The loop's timers are coarser than this clock.
            self._recall_later(worker, lease, start_by)
            return
        worker.catch_up()
        if self._leases.get(worker) is lease:
            lease.lane.note(START_WINDOW_SECONDS)
            lease.lane.take_back(lease.drop_jobs(after=1))
            self._waiting[lease.lane] = None
            self._dispatch()

    # Hearing from workers.

    def _on_message(self, worker: Worker, message: wire.Message) -> None:
        if not (lease := self._leases.get(worker)):
            return
        kind, id, detail, seconds = message
        if id not in lease.jobs:
            return
        if kind == "returned":
            lease.lane.take_back(lease.drop_jobs(after=0))
            self._waiting[lease.lane] = None
        elif kind == "stopped":
            lease.drop(id)
            lease.reusable &= detail
            if lease.reusable and not lease.stopping and not lease.lane.shared:
                lease.lane.shared = worker
        elif not (self._concurrent and id in lease.stopping):
            lease.lane.note(seconds)
            lease.drop(id).settle(detail if kind == "result" else _failure(**detail))
        if not lease.jobs:
            self._release(worker)
            if lease.reusable:
                worker.idle_since = time.monotonic()
                self._idle.append(worker)
            else:
                worker.dismiss()
                self._replenish()
        if self._waiting and (not lease.jobs or self._concurrent):
            self._dispatch()

    def _on_gone(self, worker: Worker) -> None:
        if worker in self._leases:
            lease = self._release(worker)
            if not self._concurrent:
                lease.lane.take_back(lease.drop_jobs(after=1))
                self._waiting[lease.lane] = None
            for job in lease.drop_jobs(after=0):
                job.settle(self._crash(job, worker))
        elif worker in self._idle:
            self._idle.remove(worker)
            self._supply.note_failure()
        self._replenish()
        self._dispatch()

    def _crash(self, job: Job, worker: Worker) -> Failure:
        unread = worker.missed_a_message and not self._concurrent
        if unread and job.runs_tool:
            job.call.started = None
        return Failure(
            ErrorCode.WORKER_CRASHED,
            execution=NOT_STARTED if job.call.started is None else UNKNOWN,
            log={"worker": worker.pid},
            incident=f"worker {worker.pid}",
        )

    def _release(self, worker: Worker) -> Lease:
        lease = self._leases.pop(worker)
        lease.lane.held -= 1
        if lease.recall:
            lease.recall.cancel()
        if lease.lane.shared is worker:
            lease.lane.shared = None
        return lease

    # Stopping calls.

    def _abandon(self, job: Job) -> None:
        job.lane.queue.pop(job.id, None)
        if not (worker := job.worker) or not (lease := self._leases.get(worker)):
            return
        if self._concurrent:
            # New calls go elsewhere until this one has stopped: the worker may yet be killed.
            if job.lane.shared is worker:
                job.lane.shared = None
            lease.stopping[job.id] = self._loop.call_later(GRACE_SECONDS, worker.kill)
            worker.send(wire.encode("cancel", job.id))
        elif job.call.cancelled or job.call.hurried or len(lease.jobs) > 1:
            lease.stopping[job.id] = self._loop.call_later(_LINGER_SECONDS, self._interrupt, worker)
        else:
            self._interrupt(worker)

    def _interrupt(self, worker: Worker) -> None:
        self._release(worker).drop_jobs(after=0)
        worker.interrupt()
        self._replenish()
        self._dispatch()

    # Growing and shrinking.

    def _replenish(self) -> None:
        if not self._closed:
            self._supply.order(self._min_workers - len(self) - len(self._supply))
            self._consider_growth()

    def _consider_growth(self) -> None:
        if self._growth is None:
            self._growth = self._loop.call_later(_GROWTH_SECONDS, self._grow)

    def _grow(self) -> None:
        if self._closed:
            return
        self._dispatch()
        self._growth = None
        demand = sum(
            min(1 if self._concurrent else len(lane.queue), self._allowance(lane))
            for lane in self._waiting
            if self._concurrent or not lane.held or lane.is_slow()
        )
        busy = any(self._several_lanes or lease.lane.is_slow() for lease in self._leases.values())
        spare = busy and self._min_workers > 0
        wanted = demand + spare - len(self._idle) - len(self._supply)
        room = self._max_workers - len(self) - len(self._supply)
        # Doubling is quick, and a burst of imports does not starve the calls that are running.
        if (count := min(wanted, room, max(4, len(self)) - len(self._supply))) > 0:
            self._supply.order(min(count, max(self._memory_room(), not self) - len(self._supply)))
        if self._waiting or (self._leases and not self._idle and not self._supply and room):
            self._consider_growth()

    def _shrink(self) -> None:
        long_ago = time.monotonic() - _IDLE_SECONDS
        keep = max(self._min_workers - len(self._leases), min(self._min_workers, 1))
        unused = [worker for worker in self._idle if worker.idle_since < long_ago]
        for worker in unused[: max(0, len(self._idle) - keep)]:
            self._idle.remove(worker)
            worker.dismiss()
        self._shrinking = self._loop.call_later(_IDLE_SECONDS / 4, self._shrink)


def _failure(
    code: int, execution: int, violations: list[tuple[str, str, str]], **rest: Any
) -> Failure:
    listed = [Violation(*violation) for violation in violations]
    return Failure(ErrorCode(code), execution=Execution(execution), violations=listed, **rest)
