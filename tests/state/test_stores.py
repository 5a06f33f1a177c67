"""One suite for the embedded state and for Valkey."""

import asyncio
import os
import sqlite3
import stat
from contextlib import closing

import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness import eventually
from toolcar.core.settings import MIB
from toolcar.state.batching import Batcher
from toolcar.state.memory import MemoryStore
from toolcar.state.memory_trails import MemoryTrails
from toolcar.state.opening import open_state
from toolcar.state.settings import StateSettings
from toolcar.state.state_file import state_file
from toolcar.state.store import ENTRY_BYTES, StoreUnavailable
from valkey import Valkey

LONG = 600


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="module")
def valkey():
    with Valkey() as server:
        yield server


@pytest.fixture
def embedded(tmp_path):
    """Runs `scenario(state)` on a newly opened state."""

    def run(scenario, serving=True, **options):
        async def main():
            options.setdefault("state_patience", 20)
            async with open_state(StateSettings(**options), tmp_path, serving=serving) as state:
                return await scenario(state)

        return asyncio.run(main())

    return run


@pytest.fixture(params=["embedded", "valkey"])
def either(request, embedded):
    if request.param == "embedded":
        return embedded
    server = request.getfixturevalue("valkey")
    server.client.flushall()
    return lambda scenario, **options: embedded(scenario, state=server.url, **options)


def test_results_are_kept_renewed_and_expire(either):
    async def scenario(state):
        store = state.results
        await store.put("a", b"", LONG)
        await store.put("b", b"\0\xff", LONG)
        assert await store.get("b", renew=0.01) == b"\0\xff"
        await store.put("c", b"3", 0.01)
        await asyncio.sleep(0.03)
        assert [await store.get(key, renew=LONG) for key in "abc"] == [b"", None, None]

    either(scenario)


def test_a_result_may_have_64_mib(either):
    async def scenario(state):
        await state.results.put("a", value := os.urandom(1024) * 65_536, LONG)
        return await state.results.get("a") == value

    assert either(scenario)


def test_results_evict_the_oldest_result_and_never_a_record(either):
    async def scenario(state):
        await state.records.add("0", b"record", LONG)
        for number in range(10):
            await state.results.put(str(number), bytes(10_000), LONG + 2 * number)
            await state.results.get("0", renew=LONG + 2 * number + 1)
        with pytest.raises(StoreUnavailable, match="--max-stored-bytes"):
            await state.results.put("huge", bytes(40_000), LONG)
        assert [n for n in range(10) if await state.results.get(str(n))] == [0, 8, 9]
        assert await state.records.add("0", b"other", LONG) == b"record"

    either(scenario, max_stored_bytes=35_000)


def test_only_its_owner_changes_a_record(either):
    async def scenario(state):
        records = state.records
        answers = await asyncio.gather(*(records.add("k", b"mine", LONG) for _ in range(50)))
        assert answers.count(None) == 1
        await records.swap("k", b"yours", b"", 0)
        await records.swap("k", b"mi", b"done", LONG)
        await records.swap("k", b"mi", b"late", LONG)
        assert await records.add("k", b"new", LONG) == b"done"
        await records.swap("k", b"done", b"", 0)
        await records.swap("k", b"done", b"risen", LONG)
        assert await records.add("k", b"new", LONG) is None

    either(scenario)


def test_many_requests_at_once_each_get_their_own_answer(either):
    async def scenario(state):
        records, keys = state.records, [str(number) for number in range(500)]
        claims = await asyncio.gather(*(records.add(k, b"a" + k.encode(), LONG) for k in keys * 2))
        assert claims == [None] * 500 + [b"a" + key.encode() for key in keys]
        # A renewal, the outcome or the release, and a renewal that comes too late.
        swaps = [
            records.swap(key, b"a", value, ttl)
            for key in keys
            for value, ttl in [(b"a!", LONG), (key.encode(), int(key) % 2 * LONG), (b"a?", LONG)]
        ]
        await asyncio.gather(*swaps)
        found = await asyncio.gather(*(records.add(key, b"new", LONG) for key in keys))
        assert found == [key.encode() if int(key) % 2 else None for key in keys]

    either(scenario)


def test_a_huge_request_does_not_fail_the_one_before_it(embedded):
    async def scenario(state):
        adds = [state.records.add(str(size), bytes(size), LONG) for size in (1, 2 * MIB)]
        return await asyncio.gather(*adds, return_exceptions=True)

    # Past this limit, the server hangs up.
    with Valkey("--proto-max-bulk-len", "1mb") as server:
        small, huge = embedded(scenario, state=server.url)
    assert small is None
    assert isinstance(huge, StoreUnavailable)


def test_a_huge_request_has_a_batch_to_itself():
    async def name_the_batch(batch):
        return ["".join(batch)] * len(batch)

    async def main():
        batcher = Batcher(name_the_batch, "")
        return await asyncio.gather(*map(batcher.ask, "abcde", [1, 1, 2 * MIB, 0, 1]))

    assert asyncio.run(main()) == ["ab", "ab", "c", "de", "de"]


def test_a_request_that_is_given_up_before_its_turn_is_dropped(either):
    async def scenario(state):
        state.records.add("k", b"given up", LONG).cancel()
        assert await state.records.add("k", b"wanted", LONG) is None

    either(scenario)


def test_room_is_counted_within_a_batch_and_comes_back_whole(either):
    async def scenario(state):
        for _ in range(3):
            adds = [state.records.add(str(n), bytes(700), LONG) for n in range(10)]
            answers = await asyncio.gather(*adds, return_exceptions=True)
            assert [answer is None for answer in answers] == [True] * 3 + [False] * 7
            for key in "012":
                await state.records.swap(key, b"\0", bytes(2000), LONG)
                await state.records.swap(key, b"\0", b"", 0)

    either(scenario, max_idempotency_bytes=3000)


def test_few_connections_serve_many_callers_and_none_outlasts_the_server(embedded):
    async def scenario(state):
        def sockets():
            return [each for each in psutil.Process().net_connections() if port in each.raddr]

        await asyncio.gather(
            *(state.runs.append(str(n), b"1", 4) for n in range(300)),
            *(state.records.add(str(n), b"1", LONG) for n in range(300)),
            *(state.results.put(str(n), b"1", LONG) for n in range(300)),
            *(state.secret() for _ in range(300)),
        )
        assert 1 < len(sockets()) <= 5
        server.stop()
        await asyncio.to_thread(eventually, lambda: not sockets())

    with Valkey() as server:
        port = server.port
        embedded(scenario, state=server.url)


def test_full_records_refuse_until_some_expire(either):
    async def scenario(state):
        await state.records.add("a", b"claim", LONG)
        await state.records.swap("a", b"claim", b"x" * 5000, LONG)
        with pytest.raises(StoreUnavailable, match="--max-idempotency-bytes"):
            await state.records.add("b", b"claim", LONG)
        assert await state.records.add("a", b"claim", LONG) == b"x" * 5000
        await state.records.swap("a", b"x", b"x" * 5000, 0.01)
        await asyncio.sleep(0.03)
        assert await state.records.add("b", b"claim", LONG) is None

    either(scenario, max_idempotency_bytes=2000)


def test_records_and_the_secret_outlast_the_process(either):
    async def scenario(state):
        return await state.secret(), await state.records.add("k", b"first", LONG)

    secret, earlier = either(scenario)
    assert (len(secret), earlier) == (32, None)
    assert either(scenario) == (secret, b"first")


def test_trails_are_short_and_few(either):
    async def scenario(state):
        for entry in b"ab", b"cd", b"ef":
            trail = await state.runs.append("a", entry, 4)
        assert trail == await state.runs.read("a") == b"cdef"
        await state.runs.append("b", b"1", 4)
        await state.runs.clear("a", "b")
        assert await state.runs.read("a") == await state.runs.read("b") == b""
        for number in range(50):
            await state.runs.append(str(number), b"1", 4)
        assert 1 < sum([bool(await state.runs.read(str(n))) for n in range(50)]) < 12

    either(scenario, max_run_bytes=3000)


def test_all_that_valkey_holds_expires(embedded, valkey):
    async def scenario(state):
        await state.results.put("a", b"1", LONG)
        await state.records.add("a", b"1", LONG)
        await state.runs.append("a", b"1", 4)

    valkey.client.flushall()
    embedded(scenario, state=valkey.url)
    assert {valkey.client.ttl(key) > 0 for key in valkey.client.scan_iter()} == {True}


def test_a_million_runs_leave_memory_bounded(embedded):
    async def scenario(state):
        before = psutil.Process().memory_info().rss
        for number in range(1_000_000):
            await state.runs.append(f"{number:032}", number.to_bytes(16), 384)
        return psutil.Process().memory_info().rss - before

    assert embedded(scenario) < 2 * StateSettings().max_run_bytes


def test_the_file_is_private_and_made_only_when_needed(embedded, home, tmp_path):
    async def scenario(state):
        await state.results.put("a", b"1", LONG)
        await state.runs.append("a", b"1", 4)
        assert not home.exists()
        await state.records.add("a", b"1", LONG)
        folder = state_file(tmp_path).parent
        return {stat.S_IMODE(path.stat().st_mode) for path in [folder, *folder.iterdir()]}

    assert embedded(scenario) == {0o700, 0o600}


def test_a_file_of_a_later_format_is_left_alone(embedded, tmp_path):
    secret = embedded(lambda state: state.secret())
    with closing(sqlite3.connect(state_file(tmp_path))) as connection:
        connection.execute("PRAGMA user_version = 2")
    with pytest.raises(StoreUnavailable, match="upgrade toolcar"):
        embedded(lambda state: state.records.add("a", b"1", LONG))
    assert embedded(lambda state: state.secret()) != secret


def test_unless_serving_nothing_is_touched(embedded, home, valkey):
    async def scenario(state):
        await state.secret()
        return [await state.records.add("a", b"1", LONG) for _ in range(2)]

    valkey.client.flushall()
    assert embedded(scenario, serving=False, state=valkey.url) == [None, b"1"]
    assert not home.exists()
    assert not valkey.client.keys()


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from("abcdef"), st.integers(0, 700))))
def test_memory_holds_the_newest_values_that_fit(writes):
    async def main():
        store, expected = MemoryStore(1500), {}
        for key, size in writes:
            expected.pop(key, None)
            await store.put(key, bytes(size), LONG)
            expected[key] = bytes(size)
            while sum(1 + len(value) + ENTRY_BYTES for value in expected.values()) > 1500:
                del expected[next(iter(expected))]
            assert [await store.get(key) for key in "abcdef"] == [*map(expected.get, "abcdef")]

    asyncio.run(main())


def test_an_active_run_is_kept_whole_while_idle_ones_expire():
    async def main():
        trails = MemoryTrails(10_000, ttl=0)
        await trails.append("idle", b"1", 10)
        for entry in b"a", b"b", b"c":
            await trails.append("active", entry, 10)
            trails.sweep()
        assert [await trails.read(key) for key in ("idle", "active")] == [b"", b"abc"]

    asyncio.run(main())
