"""Decorated handlers, and folders with many tools or modules."""

import pytest

from harness import Sidecar, eventually, write_folder
from toolcar.core.failure import SetupError

DECORATED = """
import asyncio, functools, os, pathlib
from concurrent.futures import ThreadPoolExecutor
from toolcar import tool

async def double(n: int) -> int:
    await asyncio.sleep(0)
    return 2 * n

def wrapped(run, function=double):
    @functools.wraps(function)
    def wrapper(**arguments):
        return run(function(**arguments))
    return wrapper

def hand_on(function):
    return wrapped(lambda coroutine: coroutine, function)

def in_a_thread(coroutine):
    return ThreadPoolExecutor().submit(asyncio.run, coroutine).result()

def unwrapped(n: int) -> int:
    return double(n)

own = asyncio.new_event_loop()
tool(wrapped(asyncio.run), name="run")
tool(wrapped(own.run_until_complete), name="own_loop")
tool(wrapped(in_a_thread), name="thread")
tool(hand_on(double), name="handed_on")
tool(hand_on(wrapped(asyncio.run)), name="stacked")
tool(functools.partial(wrapped(asyncio.run)), name="partial")
tool(wrapped(lambda coroutine: asyncio.shield(own.create_task(coroutine))), name="future")
tool(unwrapped)

@tool(timeout=1)
@hand_on
async def hang(path: str) -> None:
    try:
        await asyncio.sleep(60)
    finally:
        pathlib.Path(path).touch()

@tool
@hand_on
async def leave_a_task(path: str) -> None:
    asyncio.get_running_loop().call_later(0.05, pathlib.Path(path).touch)
"""
NUMBERED = """
@tool
def add_{n}(to: int) -> list[int]:
    return [to + {n}, os.getpid()]
"""


def numbered(numbers):
    return "import os\nfrom toolcar import tool\n" + "".join(NUMBERED.format(n=n) for n in numbers)


@pytest.fixture(scope="module")
def sidecar(tmp_path_factory):
    files = {"decorated.py": DECORATED, "large.py": numbered(range(30))}
    files["large.py"] += "@tool\ndef crash() -> None: os._exit(1)"
    files |= {f"small_{n}.py": numbered([n]) for n in range(30, 41)}
    with Sidecar(write_folder(tmp_path_factory.mktemp("tools"), files)) as sidecar:
        yield sidecar


def test_each_of_many_modules_starts_with_one_worker(sidecar):
    eventually(lambda: len(sidecar.descendants()) == 1 + 13)
    assert sidecar.call("add_40", {"to": 1}).value[0] == 41


def test_a_later_worker_of_a_large_module_runs_all_its_tools(sidecar):
    _, first_worker = sidecar.call("add_29", {"to": 0}).value
    assert sidecar.call("crash").error.code.name == "WORKER_CRASHED"
    results = [sidecar.call(f"add_{n}", {"to": 1}).value for n in range(30)]
    sums, workers = zip(*results, strict=True)
    assert sums == tuple(range(1, 31)) and first_worker not in workers


@pytest.mark.parametrize(
    "name", ["run", "own_loop", "thread", "handed_on", "stacked", "partial", "future", "unwrapped"]
)
def test_a_plain_function_may_run_a_coroutine_or_return_it(sidecar, name):
    assert [sidecar.call(name, {"n": n}).value for n in (1, 2)] == [2, 4]


def test_a_wrapper_that_hides_its_function_is_named_as_the_cause(load):
    source = """
        from toolcar import tool

        @tool(name="double")
        @lambda function: lambda *positional, **named: function(*positional, **named)
        def double(n: int) -> int: ...
    """
    with pytest.raises(SetupError, match=r"tools\.py:3: .* have it use `functools\.wraps`"):
        load({"tools.py": source})


def test_a_task_that_a_returned_coroutine_leaves_goes_on(sidecar, tmp_path):
    assert sidecar.call("leave_a_task", {"path": str(tmp_path / "done")}).ok
    eventually((tmp_path / "done").exists)


def test_a_returned_coroutine_cleans_up_at_its_deadline(sidecar, tmp_path):
    outcome = sidecar.call("hang", {"path": str(tmp_path / "done")})
    assert outcome.error.code.name == "DEADLINE_EXCEEDED"
    eventually((tmp_path / "done").exists)


def test_among_very_many_modules_only_a_slow_one_keeps_a_worker(tmp_path):
    patient = "@tool(timeout=600)"
    files = {f"quick_{n}.py": numbered([n]).replace("@tool", patient) for n in range(30)}
    files["slow.py"] = numbered([30]) + "import time; time.sleep(0.31)"
    with Sidecar(write_folder(tmp_path, files)) as sidecar:
        eventually(lambda: len(sidecar.descendants()) == 1 + 1)
        assert [sidecar.call(f"add_{n}", {"to": 0}).value[0] for n in (7, 30)] == [7, 30]
