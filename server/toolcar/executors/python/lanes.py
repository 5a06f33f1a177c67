"""A pool's records: a call's job, a tool's queue, and a worker's lease."""

import asyncio
import itertools
import time
from collections import OrderedDict
from dataclasses import dataclass, field
from typing import Any

from toolcar.core.call import Call
from toolcar.core.failure import Failure
from toolcar.executors.python.worker import Worker

# Switching to another process costs more than a quick call does, so a blocking worker is handed
# several at once. It may start them only within this time, so that a slow one holds up no other.
START_WINDOW_SECONDS = 0.005
# Calls that take less are bound by the front: more workers would only cost memory.
_QUICK_SECONDS = 0.0005
_MOST_AT_ONCE = 32
# A call goes alone if it is large, or has no time to be taken back and started elsewhere.
_SMALL_BYTES = 4096
_AMPLE_SECONDS = 6 * START_WINDOW_SECONDS

_ids = itertools.count()


@dataclass(slots=True, eq=False)
class Job:
    call: Call
    lane: "Lane"
    handler: str
    payload: bytes
    future: asyncio.Future[bytes]
    # False for the sidecar's own work on a call's behalf.
    runs_tool: bool
    worker: Worker | None = None
    id: int = field(default_factory=_ids.__next__)

    def request(self) -> tuple[Any, ...]:
        return self.id, self.handler, self.payload, (self.call.traceparent, self.call.tracestate)

    def settle(self, answer: bytes | Failure) -> None:
        if self.future.done():
            return
        if isinstance(answer, Failure):
            self.future.set_exception(answer)
        else:
            self.future.set_result(answer)


@dataclass(slots=True, eq=False)
class Lane:
    name: str
    queue: OrderedDict[int, Job] = field(default_factory=OrderedDict)
    held: int = 0
    # The worker that takes its async calls.
    shared: Worker | None = None
    # Until it has shown otherwise, a tool is not quick.
    _typical_seconds: float = 2 * _QUICK_SECONDS
    _answered_at: float = 0.0

    def note(self, seconds: float) -> None:
        self._typical_seconds += (seconds - self._typical_seconds) / 8
        self._answered_at = time.monotonic()

    def is_slow(self) -> bool:
        stalled = time.monotonic() - self._answered_at > 2 * START_WINDOW_SECONDS
        return stalled or self._typical_seconds > _QUICK_SECONDS

    def has_work(self) -> bool:
        """Whether a job is left, once those that are not worth starting are gone."""
        while self.queue:
            job = next(iter(self.queue.values()))
            if not (job.future.done() or job.call.is_too_late(1.5 * self._typical_seconds + 0.02)):
                return True
            job.settle(job.call.interruption())
            del self.queue[job.id]
        return False

    def take(self) -> list[Job]:
        """The first job, and with it as many quick ones as fit well within the window."""
        jobs = [self.queue.popitem(last=False)[1]]
        if self.queue and self._typical_seconds < _QUICK_SECONDS and _can_share(jobs[0]):
            most = min(_MOST_AT_ONCE, START_WINDOW_SECONDS / 2 / self._typical_seconds)
            while self.queue and len(jobs) < most and _can_share(next(iter(self.queue.values()))):
                jobs.append(self.queue.popitem(last=False)[1])
        return jobs

    def take_all(self) -> list[Job]:
        jobs = []
        while self.has_work():
            jobs.append(self.queue.popitem(last=False)[1])
        return jobs

    def take_back(self, jobs: list[Job]) -> None:
        """Put jobs that provably never started at the head of the queue."""
        for job in reversed(jobs):
            if job.runs_tool:
                job.call.started = None
            # Its first worker may yet send word of it, which must not match.
            job.id = next(_ids)
            self.queue[job.id] = job
            self.queue.move_to_end(job.id, last=False)


@dataclass(slots=True)
class Lease:
    lane: Lane
    # What the worker was sent and has not yet answered, in order.
    jobs: dict[int, Job] = field(default_factory=dict)
    # Those that are no longer wanted, each with the timer that ends the worker.
    stopping: dict[int, asyncio.TimerHandle] = field(default_factory=dict)
    recall: asyncio.TimerHandle | None = None
    reusable: bool = True

    def drop(self, id: int) -> Job:
        if id in self.stopping:
            self.stopping.pop(id).cancel()
        job = self.jobs.pop(id)
        job.worker = None
        return job

    def drop_jobs(self, *, after: int) -> list[Job]:
        return [self.drop(id) for id in list(self.jobs)[after:]]


def _can_share(job: Job) -> bool:
    small = len(job.payload) <= _SMALL_BYTES
    return small and not job.future.done() and job.call.remaining > _AMPLE_SECONDS
