"""Carries jobs to the sidecar: the one transport under both clients.

Each stream has two daemon threads. grpcio's own pulls frames from `_write`, and ours runs `_read`.
One lock guards all state, and no thread waits for the network while it holds it.

It uses grpcio's blocking API even for `AsyncClient`: a `grpc.aio` channel is tied to one event
loop, and this way there is a single copy of the logic.
"""

import contextlib
import itertools
import os
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import grpc

from toolcar.core.codes import NOT_STARTED, UNKNOWN
from toolcar.v1 import service_pb2 as pb
from toolcar_client import _verdicts
from toolcar_client._channel import Channel
from toolcar_client._jobs import Job
from toolcar_client._ledger import Jobs, Ledger, fail

# The pause between one stream's refusal and the next try, and between looks for expired jobs.
_RETRY_S = 0.05
# grpcio reports a refusal as empty initial metadata and then, a moment later, a status.
_SETTLE_S = 0.01
# While the sidecar is behind, calls gather for this long: a frame costs it as much as four calls.
_GATHER_S = 0.0005


@dataclass(eq=False)
class _Stream:
    token: str | None
    ledger: Ledger = field(default_factory=Ledger)
    rpc: Any = None
    # The sidecar has accepted the stream, so calls may be written.
    accepted: bool = False
    # It takes no new jobs, and half-closes once those that it has are written.
    retired: bool = False
    ended: bool = False
    # Released to wake the writer. A bare lock is far cheaper than a Condition.
    bell: threading.Lock = field(default_factory=threading.Lock)

    def ring(self) -> None:
        if self.bell.locked():
            self.bell.release()


class Connection:
    def __init__(
        self, channel: Channel, connect_timeout: float, wake: Callable[[Jobs], None]
    ) -> None:
        """`wake` is called, from any thread, with jobs that have their reply. It must not block."""
        self._channel = channel
        self._connect_timeout = connect_timeout
        self._wake = wake
        self._lock = threading.RLock()
        self._ids = itertools.count(1)
        self._current: _Stream | None = None
        self._streams: set[_Stream] = set()
        self._unary: dict[Job[Any], Any] = {}
        self._closed = False
        self._pid: int | None = None

    def submit(self, job: Job[Any], token: str | None) -> None:
        if self._is_inherited():
            raise RuntimeError("This client was used before a fork. Make one in each process.")
        job.expires = time.monotonic() + self._connect_timeout
        with self._lock:
            if self._closed:
                raise RuntimeError("This client is closed.")
            job.id = next(self._ids)
            self._enqueue(job, token)

    def cancel(self, job: Job[Any]) -> None:
        if self._is_inherited():
            return
        with self._lock:
            for stream in self._streams:
                stream.ledger.cancel(job)
                stream.ring()
            rpc = self._unary.pop(job, None)
        if rpc is not None:
            rpc.cancel()

    def close(self) -> None:
        """Answer every job in flight with CANCELLED, and hang up."""
        if self._is_inherited():
            return
        with self._lock:
            self._closed = True
            failed = fail(self._unary, partial(_verdicts.closed, UNKNOWN))
            self._unary.clear()
            for stream in list(self._streams):
                lost, unsent = self._end(stream, partial(_verdicts.closed, UNKNOWN))
                failed += lost + fail(unsent, partial(_verdicts.closed, NOT_STARTED))
        self._wake(failed)
        self._channel.close()

    def _is_inherited(self) -> bool:
        """Whether the threads were left behind in a parent process."""
        return self._pid is not None and self._pid != os.getpid()

    def _enqueue(self, job: Job[Any], token: str | None) -> None:
        stream = self._current
        if stream is None or stream.retired or stream.token != token:
            stream = self._open(token)
        stream.ledger.add(job)
        stream.ring()

    def _open(self, token: str | None) -> _Stream:
        self._pid = os.getpid()
        stream = _Stream(token)
        stream.rpc = self._channel.stream(self._write(stream), token)
        threading.Thread(target=self._read, args=[stream], name="toolcar", daemon=True).start()
        if self._current is not None:
            self._retire(self._current)
        self._streams.add(stream)
        self._current = stream
        return stream

    def _retire(self, stream: _Stream) -> None:
        with self._lock:
            stream.retired = True
            stream.ring()

    def _end(self, stream: _Stream, verdict: Callable[[], Exception]) -> tuple[Jobs, Jobs]:
        stream.ended = True
        self._retire(stream)
        self._streams.discard(stream)
        return stream.ledger.end(verdict)

    def _write(self, stream: _Stream) -> Iterator[pb.StreamCallsRequest]:
        """Yield frames. grpcio asks for one when the last is written, so calls gather meanwhile."""
        self._await_acceptance(stream)
        while True:
            with self._lock:
                frame, unary = stream.ledger.take()
                for job in unary:
                    self._start_unary(job, stream.token)
                if frame is None and stream.retired:
                    return
            if frame is None:
                stream.bell.acquire()
            else:
                yield frame
                if stream.ledger.is_ahead:
                    time.sleep(_GATHER_S)

    def _await_acceptance(self, stream: _Stream) -> None:
        """Hold jobs back while the sidecar is away, so that they are known not to have run."""
        verdict = partial(_verdicts.unreachable, self._channel.address)
        while True:
            stream.bell.acquire(timeout=_RETRY_S)
            with self._lock:
                if stream.accepted or stream.ended:
                    return
                self._wake(stream.ledger.expire(time.monotonic(), verdict))
                if not stream.ledger.waiting:
                    self._end(stream, verdict)
                    break
        stream.rpc.cancel()

    def _read(self, stream: _Stream) -> None:
        rpc, heard = stream.rpc, False
        if not rpc.initial_metadata():
            with contextlib.suppress(grpc.FutureTimeoutError, grpc.FutureCancelledError):
                rpc.exception(_SETTLE_S)
        with self._lock:
            stream.accepted = not rpc.done()
            stream.ring()
        with contextlib.suppress(grpc.RpcError):
            for frame in rpc:
                heard = True
                with self._lock:
                    if frame.draining:
                        self._retire(stream)
                    answered = stream.ledger.receive(frame)
                self._wake(answered)
        refusal = partial(_verdicts.refusal, rpc.code(), rpc.details() or "")
        if not heard and refusal():
            self._refused(stream, refusal)
        else:
            self._broke(stream)

    def _refused(self, stream: _Stream, refusal: Callable[[], Any]) -> None:
        with self._lock:
            lost, unsent = self._end(stream, refusal)
        self._wake(lost + fail(unsent, refusal))

    def _broke(self, stream: _Stream) -> None:
        if not stream.accepted:
            time.sleep(_RETRY_S)
        unreachable = partial(_verdicts.unreachable, self._channel.address)
        with self._lock:
            late = [] if stream.accepted else stream.ledger.expire(time.monotonic(), unreachable)
            lost, unsent = self._end(stream, partial(_verdicts.broken, self._channel.address))
            for job in unsent:
                self._enqueue(job, stream.token)
        self._wake(late + lost)

    def _start_unary(self, job: Job[Any], token: str | None) -> None:
        rpc = self._unary[job] = self._channel.unary(job.method, job.request, token, job.metadata)
        rpc.add_done_callback(partial(self._finish_unary, job))

    def _finish_unary(self, job: Job[Any], rpc: Any) -> None:
        with self._lock:
            if self._unary.pop(job, None) is None:
                return
        if rpc.code() is grpc.StatusCode.OK:
            job.reply = rpc.result()
        else:
            refusal = _verdicts.refusal(rpc.code(), rpc.details() or "")
            job.reply = refusal or _verdicts.broken(self._channel.address)
        self._wake([job])
