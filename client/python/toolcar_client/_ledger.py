"""The books of one StreamCalls stream: which jobs wait, which were sent, and how each ends.

There is no I/O, clock or lock here. A job leaves the ledger once: with a reply, cancelled, or
handed back unsent. Nothing moves from `sent` to `waiting`, so no call can be sent twice.
"""

from collections import deque
from collections.abc import Callable, Iterable
from typing import Any

from toolcar.v1 import service_pb2 as pb
from toolcar_client._jobs import Job

MAX_FRAME_CALLS = 128
# A larger call gets an rpc of its own. A frame is closed once it is past this size, so it stays
# near 2 MiB at most, well under gRPC's usual receive limit of 4 MiB.
MAX_FRAME_BYTES = 1024 * 1024

Jobs = list[Job[Any]]
Verdict = Callable[[], Exception]


class Ledger:
    def __init__(self) -> None:
        self.waiting: dict[int, Job[Any]] = {}
        self.sent: dict[int, Job[Any]] = {}
        self._cancels: list[int] = []
        # The first id of each of the last two frames, until a call from it or a later one ends.
        self._unconfirmed: deque[int] = deque(maxlen=2)

    @property
    def is_ahead(self) -> bool:
        """Whether two frames may still be waiting for the sidecar to read them."""
        return len(self._unconfirmed) == self._unconfirmed.maxlen

    def add(self, job: Job[Any]) -> None:
        self.waiting[job.id] = job

    def cancel(self, job: Job[Any]) -> None:
        """Forget a job, and tell the sidecar in the next frame if it has it."""
        self.waiting.pop(job.id, None)
        if self.sent.pop(job.id, None):
            self._cancels.append(job.id)

    def take(self) -> tuple[pb.StreamCallsRequest | None, Jobs]:
        """Return the next frame, if there is one, and the jobs that need an rpc of their own."""
        if not self.waiting and not self._cancels:
            return None, []
        frame = pb.StreamCallsRequest(cancel=self._cancels)
        self._cancels = []
        framed: Jobs = []
        unary: Jobs = []
        room = MAX_FRAME_BYTES
        for job in self.waiting.values():
            if job.method == "CallTool" and (size := job.request.ByteSize()) <= MAX_FRAME_BYTES:
                frame.calls.add(id=job.id, request=job.request)
                self.sent[job.id] = job
                framed.append(job)
                room -= size
                if room <= 0 or len(framed) == MAX_FRAME_CALLS:
                    break
            else:
                unary.append(job)
        for job in framed + unary:
            del self.waiting[job.id]
        if framed:
            self._unconfirmed.append(framed[0].id)
        return frame if framed or frame.cancel else None, unary

    def receive(self, frame: pb.StreamCallsResponse) -> Jobs:
        """Return the jobs that this frame answers. Results of cancelled jobs are dropped."""
        answered = []
        for result in frame.results:
            if job := self.sent.pop(result.id, None):
                job.reply = result.response
                answered.append(job)
        newest = max((job.id for job in answered), default=0)
        while self._unconfirmed and self._unconfirmed[0] <= newest:
            self._unconfirmed.popleft()
        return answered

    def expire(self, now: float, verdict: Verdict) -> Jobs:
        """Return the jobs that have waited too long for the stream to open."""
        late = [job for job in self.waiting.values() if job.expires <= now]
        return fail((self.waiting.pop(job.id) for job in late), verdict)

    def end(self, verdict: Verdict) -> tuple[Jobs, Jobs]:
        """Close the books. Return the sent jobs, failed, and those that are safe to send anew."""
        lost, unsent = fail(self.sent.values(), verdict), list(self.waiting.values())
        self.waiting, self.sent, self._cancels = {}, {}, []
        return lost, unsent


def fail(jobs: Iterable[Job[Any]], verdict: Verdict) -> Jobs:
    """Give each job an exception of its own, since raising one writes a traceback into it."""
    failed = list(jobs)
    for job in failed:
        job.reply = verdict()
    return failed
