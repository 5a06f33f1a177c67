"""A deadline stops the work."""

import asyncio
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import grpc
import psutil
import pytest

from harness import Sidecar, eventually, is_running
from noise import despite_noise
from toolcar.v1 import service_pb2
from toolcar_client import AsyncClient, Call

BLOCKING = [
    *("sleeps", "spins", "backtracks", "sits_in_c", "swallows"),
    *("leaves_a_child", "leaves_a_daemon", "leaves_a_thread"),
]
ASYNC = [
    *("blocks_the_loop", "swallows_cancellation", "awaits_a_thread"),
    *("awaits_a_child", "leaves_a_task", "leaves_a_timer", "awaits_a_spawned_process"),
]
TIMEOUT = 0.5


def beats(path):
    return [float(line) for line in path.read_text().split()] if path.exists() else []


def new_file(folder):
    return folder / uuid.uuid4().hex


def is_asleep(process):
    return not is_running(process) or process.status() == psutil.STATUS_SLEEPING


def call_tool(sidecar):
    return grpc.insecure_channel(sidecar.address).unary_unary(
        "/toolcar.v1.ToolService/CallTool",
        service_pb2.CallToolRequest.SerializeToString,
        service_pb2.CallToolResponse.FromString,
    )


@pytest.mark.parametrize("tool", BLOCKING + ASYNC)
@despite_noise
def test_the_answer_is_on_time_and_nothing_happens_after_the_grace(faulty, tmp_path, tool):
    assert faulty.call("pid").ok and faulty.call("async_pid").ok
    path, deadline = new_file(tmp_path), time.time() + TIMEOUT
    error = faulty.call(tool, {"path": str(path)}).error
    late = time.time() - deadline

    assert (error.code.name, error.execution.name) == ("DEADLINE_EXCEEDED", "EXECUTION_UNKNOWN")
    assert -0.01 < late < 0.05
    time.sleep(0.8)
    assert max(beats(path)) < deadline + 0.5
    assert eventually(lambda: all(map(is_asleep, faulty.descendants())))


@despite_noise
def test_finally_blocks_run(faulty, tmp_path):
    assert not faulty.call("cleans_up", {"path": str(tmp_path / "beats")}).ok
    assert eventually(lambda: beats(tmp_path / "beats"))


def test_the_log_names_the_setting_to_raise(faulty, tmp_path):
    error = faulty.call("sleeps", {"path": str(tmp_path / "beats")}).error
    assert "`timeout` in [tools.sleeps]" in faulty.logged(error)["hint"]


@despite_noise
def test_a_request_can_shorten_the_timeout_but_not_lengthen_it(faulty, tmp_path):
    for tool, timeout in [("reads", 0.2), ("leaves_a_thread", 60)]:
        outcome = faulty.call(tool, {"path": str(tmp_path / "beats")}, timeout=timeout)
        assert outcome.error.code.name == "DEADLINE_EXCEEDED"


@despite_noise
def test_a_typed_answer_beats_the_grpc_deadline(faulty, tmp_path):
    request = service_pb2.CallToolRequest(name="hangs", arguments_json="{}")
    assert '"DEADLINE_EXCEEDED"' in call_tool(faulty)(request, timeout=0.5).content


@despite_noise
def test_a_cancelled_async_call_costs_its_neighbours_nothing(faulty):
    with ThreadPoolExecutor() as threads:
        neighbour = threads.submit(faulty.call, "async_pid", {"seconds": 1})
        late = faulty.call("async_pid", {"seconds": 60}, timeout=0.3)
    assert late.error.code.name == "DEADLINE_EXCEEDED"
    assert neighbour.result().ok


@despite_noise
@pytest.mark.parametrize("tool", ["runs_a_child", "borrows_a_thread"])
def test_an_async_call_is_not_blamed_for_an_idle_thread_or_anothers_child(faulty, tool):
    assert faulty.call(tool, {"seconds": 0}).ok
    calls = [Call(tool, {"seconds": 60}, timeout=0.5), Call(tool, {"seconds": 1.5})]
    stopped, finished = faulty.client.batch(calls)
    assert stopped.error.code.name == "DEADLINE_EXCEEDED"
    assert finished.ok


@despite_noise
def test_work_in_a_thread_that_another_call_started_is_stopped(faulty_folder, tmp_path):
    path = new_file(tmp_path)
    with Sidecar(faulty_folder) as sidecar, ThreadPoolExecutor() as threads:
        threads.submit(sidecar.call, "borrows_a_thread", {"seconds": 5})
        assert sidecar.call("borrows_a_thread", {"seconds": 0.3}).ok
        assert not sidecar.call("borrows_a_thread", {"path": str(path)}, timeout=0.5).ok
        deadline = time.time()
        time.sleep(0.8)
        assert max(beats(path)) < deadline + 0.5


@despite_noise
@pytest.mark.parametrize("tool", ["swallows", "swallows_cancellation", "awaits_a_thread"])
def test_many_calls_that_overrun_together_are_all_stopped(faulty, tmp_path, tool):
    path = new_file(tmp_path)
    outcomes = faulty.client.batch([Call(tool, {"path": str(path)})] * 128)
    answered = time.time()
    assert not any(outcome.ok for outcome in outcomes)
    time.sleep(0.8)
    assert max(beats(path)) < answered + 0.45


@pytest.mark.parametrize("transport", ["unary", "stream"])
@pytest.mark.parametrize(("tool", "runs_on"), [("reads", False), ("pays", True)])
@despite_noise
def test_a_caller_that_leaves_stops_only_a_tool_without_side_effects(
    faulty, tmp_path, transport, tool, runs_on
):
    path = new_file(tmp_path)
    arguments = f'{{"path": "{path}"' + (', "seconds": 0.8}' if runs_on else "}")

    async def start_and_leave():
        async with AsyncClient(faulty.address) as client:
            if transport == "stream":
                call = asyncio.create_task(client.call(tool, arguments))
            else:
                request = service_pb2.CallToolRequest(name=tool, arguments_json=arguments)
                call = call_tool(faulty).future(request)
            await asyncio.to_thread(eventually, lambda: beats(path))
            call.cancel()
            return time.time()

    left = asyncio.run(start_and_leave())
    if runs_on:
        assert eventually(lambda: len(beats(path)) == 2)
    else:
        time.sleep(0.8)
        assert max(beats(path)) < left + 0.5
