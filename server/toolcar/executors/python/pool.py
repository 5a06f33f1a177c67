"""The one owner of worker state: which call runs where, who waits, and when to grow.

A worker is idle, held by one lane (a tool), or leaving. A blocking call has its worker to
itself; the async calls of one lane share one.
"""

import asyncio
import itertools
import time
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

from toolcar.core import wire
from toolcar.core.call import Call
from toolcar.core.codes import NOT_STARTED, UNKNOWN, ErrorCode, Execution
from toolcar.core.failure import Failure, Violation
from toolcar.executors.python.supply import Supply
from toolcar.executors.python.worker import GRACE_SECONDS, Worker

# How long calls wait before the pool asks whether more workers would help.
_GROWTH_SECONDS = 0.005
# Calls that take less are bound by the front, and more workers would only cost memory.
_QUICK_SECONDS = 0.0005
_IDLE_SECONDS = 60.0
# A lane may hold this many times the workers that are left: 24 of 32, the next 6 of the 8.
_SHARE = 3


@dataclass(slots=True, eq=False)
class Job:
    id: int
    call: Call
    lane: "Lane"
    message: bytes
    future: asyncio.Future[bytes]
    # False for the sidecar's own work on a call's behalf.
    runs_tool: bool
    worker: Worker | None = None


@dataclass(slots=True, eq=False)
class Lane:
    name: str
    queue: OrderedDict[int, Job] = field(default_factory=OrderedDict)
    held: int = 0
    # The worker that takes its async calls.
    shared: Worker | None = None
    typical_seconds: float = 0.0
    answered_at: float = 0.0


@dataclass(slots=True)
class Lease:
    lane: Lane
    jobs: dict[int, Job] = field(default_factory=dict)
    # Async calls that were cancelled and have not yet stopped, each with its kill timer.
    stopping: dict[int, asyncio.TimerHandle] = field(default_factory=dict)
    reusable: bool = True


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
        self._ids = itertools.count()
        self._loop = asyncio.get_running_loop()
        self._growth: asyncio.TimerHandle | None = None
        self._shrinking = self._loop.call_later(_IDLE_SECONDS, self._shrink)
        self._closed = False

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
        id = next(self._ids)
        message = wire.encode("call", id, handler, payload, (call.traceparent, call.tracestate))
        job = Job(id, call, lane, message, self._loop.create_future(), runs_tool)
        if not lane.queue and (worker := self._claim(lane)):
            self._start(job, worker)
        else:
            lane.queue[id] = job
            self._waiting[lane] = None
        if lane.queue or not self._idle:
            self._consider_growth()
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

    def _start(self, job: Job, worker: Worker) -> None:
        job.worker = worker
        self._leases[worker].jobs[job.id] = job
        if job.runs_tool:
            job.call.started = time.monotonic()
        worker.send(job.message)

    def _dispatch(self) -> None:
        for lane in list(self._waiting):
            del self._waiting[lane]
            while lane.queue:
                job = next(iter(lane.queue.values()))
                if not job.future.done() and _is_too_late(job):
                    job.future.set_exception(job.call.interruption())
                if not job.future.done():
                    if not (worker := self._claim(lane)):
                        self._waiting[lane] = None
                        break
                    self._start(job, worker)
                del lane.queue[job.id]
        if len(self._waiting) > 1:
            first = next(iter(self._waiting))
            self._waiting[first] = self._waiting.pop(first)

    # Hearing from workers.

    def _on_message(self, worker: Worker, message: wire.Message) -> None:
        if not (lease := self._leases.get(worker)):
            return
        if message[0] == "stopped":
            _, id, reusable = message
            lease.stopping.pop(id).cancel()
            lease.reusable &= reusable
            if lease.reusable and not lease.stopping and not lease.lane.shared:
                lease.lane.shared = worker
        else:
            kind, id, answer, seconds = message
            if not (job := lease.jobs.pop(id, None)):
                return
            job.worker = None
            lease.lane.typical_seconds += (seconds - lease.lane.typical_seconds) / 8
            lease.lane.answered_at = time.monotonic()
            _settle(job, answer if kind == "result" else _failure(**answer))
        if not lease.jobs and not lease.stopping:
            self._release(worker)
            if lease.reusable:
                worker.idle_since = lease.lane.answered_at
                self._idle.append(worker)
            else:
                worker.dismiss()
                self._replenish()
        if self._waiting:
            self._dispatch()

    def _on_gone(self, worker: Worker) -> None:
        if worker in self._leases:
            lease = self._release(worker)
            for timer in lease.stopping.values():
                timer.cancel()
            for job in lease.jobs.values():
                _settle(job, self._crash(job, worker))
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
        if lease.lane.shared is worker:
            lease.lane.shared = None
        return lease

    # Stopping calls.

    def _abandon(self, job: Job) -> None:
        job.lane.queue.pop(job.id, None)
        if not (worker := job.worker) or not (lease := self._leases.get(worker)):
            return
        del lease.jobs[job.id]
        if self._concurrent:
            # New calls go elsewhere until this one has stopped: the worker may yet be killed.
            if job.lane.shared is worker:
                job.lane.shared = None
            lease.stopping[job.id] = self._loop.call_later(GRACE_SECONDS, worker.kill)
            worker.send(wire.encode("cancel", job.id))
        else:
            self._release(worker)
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
        self._growth = None
        if self._closed:
            return
        self._dispatch()
        demand = sum(
            min(1 if self._concurrent else len(lane.queue), self._allowance(lane))
            for lane in self._waiting
            if self._concurrent or not lane.held or _is_slow(lane)
        )
        busy = any(self._several_lanes or _is_slow(lease.lane) for lease in self._leases.values())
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


def _is_slow(lane: Lane) -> bool:
    stalled = time.monotonic() - lane.answered_at > 2 * _GROWTH_SECONDS
    return stalled or lane.typical_seconds > _QUICK_SECONDS


def _is_too_late(job: Job) -> bool:
    """A call that has queued away its time is better refused than started and cut short."""
    waited = time.monotonic() - job.call.received
    return job.call.remaining <= min(waited, 1.5 * job.lane.typical_seconds + 0.02)


def _settle(job: Job, answer: bytes | Failure) -> None:
    if job.future.done():
        return
    if isinstance(answer, Failure):
        job.future.set_exception(answer)
    else:
        job.future.set_result(answer)


def _failure(
    code: int, execution: int, violations: list[tuple[str, str, str]], **rest: Any
) -> Failure:
    listed = [Violation(*violation) for violation in violations]
    return Failure(ErrorCode(code), execution=Execution(execution), violations=listed, **rest)
