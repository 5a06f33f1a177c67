"""Gives calls to workers, hears their answers, and stops the calls that are no longer wanted.

The async calls of a lane (a tool) share one worker. A blocking worker runs one call at a time.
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
from toolcar.executors.python.roster import Roster
from toolcar.executors.python.sizing import Sizing
from toolcar.executors.python.supply import Supply
from toolcar.executors.python.worker import GRACE_SECONDS, Worker

# An impatient caller should not cost a worker whose call is about to end anyway.
_LINGER_SECONDS = 0.05
# The sidecar's own jobs import what they need at first use. If that were cut short each time,
# a tool with a short timeout would never meet a warm worker.
_JOB_LINGER_SECONDS = 1.0


class Pool:
    def __init__(
        self,
        roster: Roster,
        start_worker: Callable[[], Awaitable[Worker]],
        memory_room: Callable[[], int],
    ) -> None:
        self._roster = roster
        self._concurrent = roster.concurrent
        self._idle, self._leases, self._waiting = roster.idle, roster.leases, roster.waiting
        self._supply = Supply(start_worker, self.adopt)
        self._sizing = Sizing(roster, self._supply, memory_room, self._dispatch)
        self._lanes: dict[str, Lane] = {}
        self._loop = asyncio.get_running_loop()
        self._dispatch_due = False

    def __len__(self) -> int:
        return len(self._roster)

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
        self._sizing.close()
        for worker in [*self._idle, *self._leases]:
            worker.dismiss()

    # Giving calls to workers.

    def _dispatch(self) -> None:
        self._dispatch_due = False
        for lane in list(self._waiting):
            while lane.has_work() and (worker := self._roster.claim(lane)):
                self._hand_over(worker, lane.take_all() if self._concurrent else lane.take())
            if not lane.queue:
                del self._waiting[lane]
        if len(self._waiting) > 1:
            first = next(iter(self._waiting))
            self._waiting[first] = self._waiting.pop(first)
        if self._waiting or not self._idle:
            self._sizing.consider_growth()

    def _hand_over(self, worker: Worker, jobs: list[Job]) -> None:
        lease, now = self._leases[worker], time.monotonic()
        start_by = now + START_WINDOW_SECONDS
        if len(jobs) > 1 and not self._concurrent:
            self._recall_later(worker, lease, start_by)
        for job in jobs:
            job.worker, lease.jobs[job.id] = worker, job
            if job.runs_tool:
                job.call.started = now
        worker.send(*wire.frame("calls", [job.request() for job in jobs], start_by))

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
            self._roster.requeue(lease, after=1)
            self._dispatch()

    # Hearing from workers.

    def _on_message(self, worker: Worker, message: wire.Message) -> None:
        if not (lease := self._leases.get(worker)):
            return
        kind, id, detail, seconds = message
        if id not in lease.jobs:
            return
        if kind == "returned":
            self._roster.requeue(lease, after=0)
        elif kind == "stopped":
            lease.drop(id)
            lease.reusable &= detail
            if lease.reusable and not lease.stopping and not lease.lane.shared:
                lease.lane.shared = worker
        elif not (self._concurrent and id in lease.stopping):
            lease.lane.note(seconds)
            lease.drop(id).settle(detail if kind == "result" else _failure(**detail))
        if not lease.jobs:
            self._roster.release(worker)
            if lease.reusable:
                self._roster.rest(worker)
            else:
                worker.dismiss()
                self._sizing.replenish()
        if self._waiting and (not lease.jobs or self._concurrent):
            self._dispatch()

    def _on_gone(self, worker: Worker) -> None:
        if worker in self._leases:
            lease = self._roster.release(worker)
            if not self._concurrent:
                self._roster.requeue(lease, after=1)
            for job in lease.drop_jobs(after=0):
                if worker.missed_a_message and job.runs_tool and not self._concurrent:
                    job.call.started = None
                job.settle(_crash(job, worker))
        elif worker in self._idle:
            self._idle.remove(worker)
            self._supply.note_failure()
        self._sizing.replenish()
        self._dispatch()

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
        elif job.call.cancelled or job.call.hurried or len(lease.jobs) > 1 or not job.runs_tool:
            linger = _LINGER_SECONDS if job.runs_tool else _JOB_LINGER_SECONDS
            lease.stopping[job.id] = self._loop.call_later(linger, self._interrupt, worker)
        else:
            self._interrupt(worker)

    def _interrupt(self, worker: Worker) -> None:
        self._roster.release(worker).drop_jobs(after=0)
        worker.interrupt()
        self._sizing.replenish()
        self._dispatch()


def _crash(job: Job, worker: Worker) -> Failure:
    return Failure(
        ErrorCode.WORKER_CRASHED,
        execution=NOT_STARTED if job.call.started is None else UNKNOWN,
        log={"worker": worker.pid},
        incident=f"worker {worker.pid}",
    )


def _failure(
    code: int, execution: int, violations: list[tuple[str, str, str]], **rest: Any
) -> Failure:
    listed = [Violation(*violation) for violation in violations]
    return Failure(ErrorCode(code), execution=Execution(execution), violations=listed, **rest)
