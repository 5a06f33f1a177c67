"""The ledger under seeded random schedules, with no I/O."""

import itertools
import random
from collections import Counter

import pytest

from toolcar.v1 import service_pb2 as pb
from toolcar_client import _jobs
from toolcar_client._ledger import MAX_FRAME_BYTES, MAX_FRAME_CALLS, Ledger


class Lost(Exception):
    pass


class Late(Exception):
    pass


class World:
    """A caller, a ledger and a sidecar that answers in any order."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.ledger = Ledger()
        self.clock = itertools.count(1)
        self.jobs = []
        self.running = set()
        self.sends = Counter()
        self.endings = Counter()
        self.owed_cancels = set()

    def submit(self):
        for _ in range(self.random.choice([1, 1, 3, 150])):
            size = self.random.choices([2, 600_000, 1_100_000], [200, 2, 1])[0]
            job = _jobs.call("tool", "x" * size, "", "", None, "", None)
            job.id = job.expires = next(self.clock)
            self.jobs.append(job)
            self.ledger.add(job)

    def write(self):
        frame, unary = self.ledger.take()
        assert all(job.request.ByteSize() > MAX_FRAME_BYTES for job in unary)
        self.sends.update(job.id for job in unary)
        self.endings.update(job.id for job in unary)
        assert set(frame.cancel if frame else ()) == self.owed_cancels
        self.owed_cancels.clear()
        if frame is None:
            assert not self.ledger.waiting
            return
        assert len(frame.calls) <= MAX_FRAME_CALLS
        assert frame.ByteSize() < 2.1 * MAX_FRAME_BYTES
        self.sends.update(call.id for call in frame.calls)
        self.running.update(call.id for call in frame.calls)

    def answer(self):
        ids = self.random.sample(sorted(self.running), self.random.randint(0, len(self.running)))
        self.running.difference_update(ids)
        results = [{"id": id, "response": {"content": str(id)}} for id in ids]
        for job in self.ledger.receive(pb.StreamCallsResponse(results=results)):
            assert job.result().value == job.id
            self.endings[job.id] += 1

    def cancel(self):
        for job in self.random.sample(self.jobs, min(5, len(self.jobs))):
            self.ledger.cancel(job)
            if not self.endings[job.id]:
                self.endings[job.id] += 1
                self.owed_cancels |= {job.id} & self.running

    def expire(self):
        now = next(self.clock) - self.random.randint(0, 300)
        for job in self.ledger.expire(now, Late):
            assert isinstance(job.reply, Late) and job.expires <= now and not self.sends[job.id]
            self.endings[job.id] += 1

    def reconnect(self):
        lost, unsent = self.ledger.end(Lost)
        assert all(isinstance(job.reply, Lost) and job.id in self.running for job in lost)
        self.endings.update(job.id for job in lost)
        self.ledger, self.running, self.owed_cancels = Ledger(), set(), set()
        for job in unsent:
            self.ledger.add(job)


@pytest.mark.parametrize("seed", range(25))
def test_every_call_ends_once_and_none_is_sent_twice(seed):
    world = World(seed)
    steps = [world.submit, world.write, world.answer, world.cancel, world.expire, world.reconnect]
    for step in world.random.choices(steps, [4, 4, 3, 2, 1, 1], k=80):
        step()
    while world.ledger.waiting:
        world.write()
    world.reconnect()

    assert world.endings == Counter(job.id for job in world.jobs)
    assert set(world.sends.values()) == {1}


def test_it_is_ahead_only_while_two_frames_may_be_unread():
    ledger = Ledger()

    def send(id):
        job = _jobs.call("tool", "{}", "", "", None, "", None)
        job.id = id
        ledger.add(job)
        ledger.take()
        return ledger.is_ahead

    def answer(id):
        ledger.receive(pb.StreamCallsResponse(results=[{"id": id}]))
        return ledger.is_ahead

    assert [send(1), answer(1), send(2), answer(2)] == [False] * 4
    assert [send(3), send(4), send(5), answer(3), answer(4)] == [False, True, True, True, False]
    # Call 5 is slow. An answer to a later one shows that it was read.
    assert [send(6), answer(6), send(7)] == [True, False, False]
