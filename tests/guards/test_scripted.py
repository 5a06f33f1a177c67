"""The guards' finer rules, with tools whose every outcome is scripted."""

import asyncio
import itertools
import json
import math
import time
import tracemalloc

import pytest

from toolcar.core.call import Call, Caller
from toolcar.core.codes import FINISHED, NOT_STARTED, UNKNOWN, ErrorCode
from toolcar.core.failure import Failure
from toolcar.guards import records
from toolcar.guards.fingerprints import scoped
from toolcar.state.database import Database
from toolcar.state.settings import StateSettings
from toolcar.state.store import StoreUnavailable


class Script:
    """An executor that gives these outcomes in turn, and then the last one for ever."""

    def __init__(self, *outcomes):
        self._outcomes = itertools.chain(outcomes, itertools.repeat(outcomes[-1]))
        self.starts = []

    async def __call__(self, call):
        self.starts.append(time.monotonic())
        outcome = next(self._outcomes)
        if isinstance(outcome, bytes):
            call.started = time.monotonic()
            return outcome
        code, execution, *incident = outcome
        call.started = None if execution is NOT_STARTED else time.monotonic()
        raise Failure(ErrorCode[code], execution=execution, incident="".join(incident))


RAISES = "EXECUTION_FAILED", UNKNOWN
UNREACHED = "UPSTREAM_UNAVAILABLE", NOT_STARTED


def numbered(number):
    return json.dumps({"n": number})


async def hang(call):
    call.started = time.monotonic()
    return await call.wait(asyncio.get_running_loop().create_future())


@pytest.mark.parametrize(
    ("outcomes", "inputs", "opens"),
    [
        ([RAISES], range(5), True),
        ([("INVALID_OUTPUT", FINISHED)], range(5), True),
        ([UNREACHED], [0] * 5, True),
        ([RAISES], range(4), False),
        ([RAISES], [0] * 30, False),
        ([*[RAISES] * 4, b"1", RAISES], range(9), False),
        ([("WORKER_CRASHED", UNKNOWN, "worker 1")], range(30), False),
        ([("RESOURCE_NOT_FOUND", FINISHED)], range(30), False),
        ([("OVERLOADED", NOT_STARTED)], range(30), False),
    ],
)
def test_what_opens_the_breaker(on_bench, outcomes, inputs, opens):
    async def scenario(bench):
        bench.add(Script(*outcomes))
        for number in inputs:
            assert await bench.code(numbered(number)) != "CIRCUIT_OPEN"
        assert bench.guards.breaker_states() == {"tool": "open" if opens else "closed"}

    on_bench(scenario, breaker_pause=600)


@pytest.mark.parametrize(
    ("queued", "allowed", "opens"), [(0, 60, True), (0, 0.001, False), (59, 60, False)]
)
def test_a_missed_deadline_counts_only_if_the_tool_had_its_time(on_bench, queued, allowed, opens):
    async def overrun(call):
        call.started = call.received + queued
        raise call.interruption()

    async def scenario(bench):
        bench.add(overrun)
        for number in range(5):
            await bench.call(numbered(number), deadline=time.monotonic() + allowed)
        assert (bench.guards.breaker_states()["tool"] == "open") == opens

    on_bench(scenario, breaker_pause=600)


@pytest.mark.parametrize(
    ("code", "properties", "opens"),
    [
        ("WORKER_CRASHED", {}, True),
        ("DEADLINE_EXCEEDED", {}, True),
        ("EXECUTION_FAILED", {}, False),
        ("WORKER_CRASHED", {"optional": {}}, False),
    ],
)
def test_a_tool_without_arguments_is_paused_if_it_hangs_or_crashes(
    on_bench, code, properties, opens
):
    async def scenario(bench):
        bench.add(Script((code, UNKNOWN)), schema={"type": "object", "properties": properties})
        codes = [await bench.code() for _ in range(6)]
        assert codes == [code] * 5 + ["CIRCUIT_OPEN" if opens else code]

    on_bench(scenario, breaker_pause=600)


def test_a_reload_forgets_the_circuits_of_tools_that_are_not_called_again(on_bench):
    async def scenario(bench):
        for name in "tool", "removed":
            bench.add(Script(RAISES), name)
            await bench.call(name=name)
        assert bench.guards.breaker_states() == {"tool": "open", "removed": "open"}
        bench.add(Script(b"1"))
        assert await bench.code() == "OK"
        assert bench.guards.breaker_states() == {"tool": "closed"}

    on_bench(scenario, breaker_failures=1)


def test_trials_go_one_at_a_time_and_one_bad_input_cannot_take_them_all(on_bench, monkeypatch):
    class Clock:
        now = 0

        def monotonic(self):
            return self.now

    monkeypatch.setattr("toolcar.guards.breaker.time", clock := Clock())

    async def executor(call):
        await asyncio.sleep(0)
        return await Script(b"1" if call.arguments == "{}" else RAISES)(call)

    async def scenario(bench):
        bench.add(executor)
        assert await bench.code(numbered(1)) == "EXECUTION_FAILED"
        clock.now = 11
        assert bench.guards.breaker_states() == {"tool": "half_open"}
        codes = await asyncio.gather(bench.code(numbered(1)), bench.code())
        assert codes == ["EXECUTION_FAILED", "CIRCUIT_OPEN"]
        assert await bench.code() == "CIRCUIT_OPEN"
        clock.now = 22
        assert [await bench.code(numbered(1)), await bench.code()] == ["CIRCUIT_OPEN", "OK"]
        assert bench.guards.breaker_states() == {"tool": "closed"}

    on_bench(scenario, breaker_failures=1)


@pytest.mark.parametrize(
    ("level", "outcomes", "tries", "execution"),
    [
        ("IDEMPOTENCY_UNKNOWN", [UNREACHED, b"1"], 2, None),
        ("IDEMPOTENCY_UNKNOWN", [UNREACHED], 2, NOT_STARTED),
        ("IDEMPOTENCY_UNKNOWN", [UNREACHED, RAISES], 2, UNKNOWN),
        ("IDEMPOTENCY_UNKNOWN", [("UPSTREAM_UNAVAILABLE", UNKNOWN), b"1"], 1, UNKNOWN),
        ("IDEMPOTENT", [("WORKER_CRASHED", UNKNOWN), b"1"], 1, UNKNOWN),
        ("NO_SIDE_EFFECTS", [("WORKER_CRASHED", UNKNOWN), UNREACHED], 2, UNKNOWN),
        ("NO_SIDE_EFFECTS", [RAISES, b"1"], 1, UNKNOWN),
    ],
)
def test_the_second_try(on_bench, level, outcomes, tries, execution):
    async def scenario(bench):
        bench.add(script := Script(*outcomes), idempotency_level=level)
        failure = (await bench.call()).failure
        assert (len(script.starts), failure and failure.execution) == (tries, execution)

    on_bench(scenario)


def test_calls_over_the_rate_wait_for_their_second(on_bench):
    async def scenario(bench):
        bench.add(script := Script(b"1"), rate_limit=5)
        began = time.monotonic()
        assert await asyncio.gather(*(bench.code() for _ in range(8))) == ["OK"] * 8
        assert min(script.starts[5:]) - began > 0.99

    on_bench(scenario)


def test_calls_that_leave_the_queue_leave_no_place_taken(on_bench):
    async def scenario(bench):
        async def executor(call):
            return await (hang if call.arguments == "{}" else Script(b"1"))(call)

        bench.add(executor, max_concurrency=1, idempotency_level="NO_SIDE_EFFECTS")
        holder, leaver = Call("tool", "{}"), Call("tool", "{}")
        both = asyncio.ensure_future(bench.pipeline.run_all([holder, leaver]))
        while holder.started is None:
            await asyncio.sleep(0)
        late = (await bench.call(deadline=time.monotonic() + 0.01)).failure
        assert (late.code, late.execution) == (ErrorCode.OVERLOADED, NOT_STARTED)
        leaver.cancel()
        holder.cancel()
        assert [outcome.failure.execution for outcome in await both] == [UNKNOWN, NOT_STARTED]
        assert await bench.code(numbered(1)) == "OK"

    on_bench(scenario)


def test_keys_and_runs_belong_to_their_caller(on_bench):
    async def scenario(bench):
        bench.add(Script(b"1", b"2"))
        for id, key, result in ("a", "bc", b"1"), ("ab", "c", b"2"), ("b", "bc", b"2"):
            assert (await bench.call(caller=Caller(id), idempotency_key=key)).content == result
            assert (await bench.call("[", caller=Caller(id), run_id=key)).failure.retries_left == 2

    on_bench(scenario)


def test_a_key_expires(on_bench):
    async def scenario(bench):
        bench.add(Script(b"1", b"2"))
        await bench.call(idempotency_key="k")
        await asyncio.sleep(0.02)
        assert (await bench.call(idempotency_key="k")).content == b"2"

    on_bench(scenario, idempotency_ttl=0.01)


def test_a_call_that_leaves_while_its_claim_is_written_frees_the_key(on_bench):
    async def scenario(bench):
        bench.add(script := Script(b"1"))
        for turns in range(12):
            call = Call("tool", "{}", idempotency_key=str(turns))
            leaver = asyncio.create_task(bench.pipeline.run(call))
            for _ in range(turns):
                await asyncio.sleep(0)
            call.cancel()
            await leaver
            assert await bench.code(idempotency_key=str(turns)) == "OK"
        assert len(script.starts) == 12

    on_bench(scenario)


def test_a_claim_is_renewed_for_as_long_as_its_tool_runs(on_bench, monkeypatch):
    monkeypatch.setattr("toolcar.guards.claim._RENEWAL_SECONDS", 0.001)

    async def scenario(bench):
        async def executor(call):
            key, leases = scoped(call, "k"), set()
            while len(leases) < 3:
                leases.add(records.read(await bench.state.records.add(key, b"", 1)).alive_until)
            return b"1"

        bench.add(executor)
        assert [await bench.code(idempotency_key="k") for _ in range(2)] == ["OK", "OK"]

    on_bench(scenario)


def test_an_outcome_is_stored_once_the_store_is_back(on_bench, monkeypatch):
    def refuse_once(*_):
        monkeypatch.undo()
        raise StoreUnavailable

    async def scenario(bench):
        async def executor(call):
            monkeypatch.setattr(Database, "write", refuse_once)
            return await script(call)

        script = Script(b"1", b"2")
        bench.add(executor)
        assert [(await bench.call(idempotency_key="k")).content for _ in range(2)] == [b"1", b"1"]

    on_bench(scenario)


def test_a_full_store_refuses_new_keys_and_keeps_the_old(on_bench):
    async def scenario(bench):
        bench.add(script := Script(b"1"))
        codes = [await bench.code(idempotency_key=str(n)) for n in [*range(10)] * 2]
        assert codes[:10] == codes[10:]
        assert (codes[0], codes[-1]) == ("OK", "UPSTREAM_UNAVAILABLE")
        assert len(script.starts) == codes[:10].count("OK")

    on_bench(scenario, StateSettings(max_idempotency_bytes=1500))


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        ('{"a": 1, "b": [1.5]}', '{"b": [1.50], "a": 1.0}', True),
        (f'{{"a": 1, "b": "{"x" * 140_000}"}}', f'{{"b": "{"x" * 140_000}", "a": 1}}', True),
        ('{"a": 9007199254740993}', '{"a": 9007199254740992}', False),
        (f'{{"a": {10**40}}}', f'{{"a": {10**40 + 1}}}', False),
        ('{"a": [1, 2]}', '{"a": [2, 1]}', False),
        ('{"a": 1}', '{"a": true}', False),
    ],
    ids=range(6),
)
def test_which_arguments_are_the_same(on_bench, first, second, same):
    async def scenario(bench):
        bench.add(Script(b"1"))
        codes = [await bench.code(text, idempotency_key="k") for text in (first, second)]
        assert codes == ["OK", "OK" if same else "IDEMPOTENCY_CONFLICT"]

    on_bench(scenario)


def test_long_run_ids_cost_no_more_than_the_room_for_runs(on_bench):
    async def scenario(bench):
        bench.add(Script(b"1"))
        await bench.call(run_id="warm")
        tracemalloc.start()
        try:
            for number in range(2000):
                await bench.call(run_id=f"{number:20000}")
            assert tracemalloc.get_traced_memory()[0] < 300_000
        finally:
            tracemalloc.stop()

    on_bench(scenario, StateSettings(max_run_bytes=50_000))


def test_a_call_that_was_told_to_try_later_may_do_so_with_its_key(on_bench):
    async def scenario(bench):
        bench.add(Script(("RATE_LIMITED", FINISHED), b"1", b"2"))
        assert await bench.code(idempotency_key="k") == "RATE_LIMITED"
        assert [(await bench.call(idempotency_key="k")).content for _ in range(2)] == [b"1"] * 2

    on_bench(scenario)


def test_a_waiting_repeat_runs_if_the_first_never_started_even_when_others_leave(on_bench):
    async def scenario(bench):
        go, script = asyncio.Event(), Script(("OVERLOADED", NOT_STARTED), b"1", b"2")

        async def executor(call):
            await go.wait()
            return await script(call)

        bench.add(executor)
        deadlines = [math.inf, 0, math.inf, 0, math.inf]
        calls = [
            asyncio.create_task(bench.call(idempotency_key="k", deadline=d)) for d in deadlines
        ]
        assert {(await leaver).failure.execution for leaver in calls[1::2]} == {UNKNOWN}
        go.set()
        assert (await calls[0]).failure.execution is NOT_STARTED
        assert [(await each).content for each in calls[2::2]] == [b"1", b"1"]

    on_bench(scenario)
