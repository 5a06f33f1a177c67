"""A stream's backlog and outbox lose nothing, and keep the order."""

import asyncio
import math
from unittest import mock

import grpc
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from toolcar.core.call import ANONYMOUS, Call, Outcome
from toolcar.core.settings import MIB, Limits
from toolcar.fronts.grpc.backlog import Backlog, Frame
from toolcar.fronts.grpc.messages import Envelope, timeout_of
from toolcar.fronts.grpc.outbox import Outbox
from toolcar.fronts.grpc.room import Room
from toolcar.fronts.grpc.stream import CallStream
from toolcar.v1 import service_pb2 as api


def frame_of(calls, mark=0):
    return Frame(calls=[{"id": id} for id in range(calls)], cancel=[mark])


def timeouts(frame):
    return [timeout_of(entry.request) for entry in frame.calls]


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.tuples(st.sampled_from([0, 1, 128]), st.sampled_from([0, 0.05, 2]))))
def test_each_frame_leaves_a_backlog_once_and_in_order(steps):
    backlog, left = Backlog(timeouts), []
    with mock.patch("time.monotonic", return_value=0) as clock:
        for mark, (calls, seconds) in enumerate(steps):
            backlog.add(frame_of(calls, mark))
            clock.return_value += seconds
            left += backlog.pop_overdue(100)
        while backlog:
            left += [frame for frame, _ in backlog.pop(100)]
    assert [frame.cancel[0] for frame in left] == list(range(len(steps)))
    assert backlog.calls == backlog.room.used == 0


def test_a_burst_may_wait_but_a_lasting_overload_is_refused_soon():
    backlog = Backlog(timeouts)

    def is_refused_after(seconds):
        backlog.add(frame_of(1))
        clock.return_value += seconds
        refused = backlog.pop_overdue(1)
        backlog.clear()
        return bool(refused)

    with mock.patch("time.monotonic", return_value=0) as clock:
        waits = [1.4, 1.6, 0.04, 0.2, 1.4, 0.04]
        assert list(map(is_refused_after, waits)) == [False, True, False, True, True, False]
        clock.return_value += 2
        assert not is_refused_after(1.4)


def test_a_frame_waits_for_half_of_the_usual_timeout():
    backlog = Backlog(lambda frame: [0.4, 1, 60])
    with mock.patch("time.monotonic", return_value=0) as clock:
        backlog.add(frame_of(3))
        clock.return_value = 0.45
        assert not backlog.pop_overdue(1)
        clock.return_value = 0.55
        assert backlog.pop_overdue(1)


@pytest.mark.parametrize("frames", [[[0.2], [60] * 128], [[]]])
def test_neither_a_hasty_call_nor_a_cancellation_makes_a_burst_an_overload(frames):
    backlog = Backlog(lambda frame: frames[frame.cancel[0]])
    with mock.patch("time.monotonic", return_value=0) as clock:
        for mark, seconds in enumerate(frames):
            backlog.add(frame_of(len(seconds), mark))
        clock.return_value = 0.11
        assert not backlog.pop_overdue(1024)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.lists(st.sampled_from([0, 1, 2, 5]), max_size=6), max_size=8))
def test_a_call_leaves_the_backlog_at_its_deadline_and_takes_no_other_along(frames):
    backlog, deadlines = Backlog(timeouts), {}
    with mock.patch("time.monotonic", return_value=0) as clock:
        for seconds in frames:
            frame = Frame()
            for timeout in seconds:
                frame.calls.add(
                    id=(id := len(deadlines)), request={"timeout": {"seconds": timeout}}
                )
                deadlines[id] = clock.return_value + (timeout or math.inf)
            backlog.add(frame)
            clock.return_value += 1
            left = sorted(entry.id for frame in backlog.pop_expiring() for entry in frame.calls)
            assert left == [id for id, at in deadlines.items() if at == clock.return_value]
    waiting = [id for id, at in deadlines.items() if at > clock.return_value]
    assert backlog.calls == len(waiting)
    assert [entry.id for frame, _ in backlog.pop(math.inf) for entry in frame.calls] == waiting
    assert backlog.room.used == 0


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.lists(st.tuples(st.sampled_from([1, 400_000, 2 * MIB]), st.integers(0, 3)), max_size=6))
def test_only_a_single_result_makes_a_frame_large(results):
    outbox, expected = Outbox(), []
    for size, others in results:
        ids = [(id, f"call-{id}") for id in range(len(expected), len(expected) + 1 + others)]
        expected += [(*each, size) for each in ids]
        (id, call_id), *alike = ids
        outbox.add_result(id, Call("tool", "{}", call_id), Outcome(b"1" * size), alike)
    sent = []
    while outbox:
        frame = api.StreamCallsResponse.FromString(data := outbox.take())
        assert len(data) <= MIB or len(frame.results) == 1
        sent += [(r.id, r.response.call_id, len(r.response.content)) for r in frame.results]
    assert sent == expected
    assert outbox.room.used == 0


def test_a_cancellation_overtakes_the_backlog_and_spares_a_later_call_with_its_id():
    def calls(ids, name=""):
        return Frame(calls=[{"id": id, "request": {"name": name}} for id in ids])

    submitted, cancelled_by = {}, {}

    def submit(call, deliver):
        submitted[call.name] = call
        cancelled_by[call.name] = {name for name, each in submitted.items() if each.cancelled}
        asyncio.get_running_loop().call_soon(deliver, Outcome(b"1"))

    # They are read without a pause, so all but the first two wait in the backlog.
    frames = [calls([0], "running"), calls(range(1, 129)), calls(range(129, 257))]
    frames += [calls([300], "waiting"), Frame(cancel=[0, 300, 301]), calls([301], "later")]
    context = mock.AsyncMock(**{"read.side_effect": [*frames, grpc.aio.EOF]})
    pipeline = mock.Mock(limits=Limits(), submit=submit, **{"catalog.timeout_of.return_value": 60})
    with mock.patch.object(Backlog, "pop_overdue", return_value=[]):
        asyncio.run(CallStream(pipeline, context, Envelope(ANONYMOUS, math.inf, {})).serve())
    assert cancelled_by["waiting"] == cancelled_by["later"] == {"running", "waiting"}


def test_a_producer_waits_until_there_is_room():
    async def fill_and_free():
        room = Room(10)
        room.use(30)
        waiting = asyncio.create_task(room.wait())
        room.use(-15)
        assert not (await asyncio.wait([waiting], timeout=0.01))[0]
        room.use(-5)
        await waiting

    asyncio.run(fill_and_free())
