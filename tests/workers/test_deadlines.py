"""A deadline stops the work."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import psutil
import pytest
from harness import eventually, is_running

from toolcar.v1 import service_pb2
from toolcar_client import AsyncClient

BLOCKING = [
    *("sleeps", "spins", "backtracks", "sits_in_c", "swallows"),
    *("leaves_a_child", "leaves_a_daemon", "leaves_a_thread"),
]
ASYNC = [
    *("blocks_the_loop", "swallows_cancellation", "awaits_a_thread"),
    *("awaits_a_child", "leaves_a_task", "leaves_a_timer"),
]
TIMEOUT = 0.5


def beats(path):
    return [float(line) for line in path.read_text().split()] if path.exists() else []


def is_asleep(process):
    return not is_running(process) or process.status() == psutil.STATUS_SLEEPING


def call_tool(sidecar):
    return grpc.insecure_channel(sidecar.address).unary_unary(
        "/toolcar.v1.ToolService/CallTool",
        service_pb2.CallToolRequest.SerializeToString,
        service_pb2.CallToolResponse.FromString,
    )


@pytest.mark.parametrize("tool", BLOCKING + ASYNC)
def test_the_answer_is_on_time_and_nothing_happens_after_the_grace(faulty, tmp_path, tool):
    assert faulty.call("pid").ok
    path, deadline = tmp_path / "beats", time.time() + TIMEOUT
    error = faulty.call(tool, {"path": str(path)}).error
    late = time.time() - deadline

    assert (error.code.name, error.execution.name) == ("DEADLINE_EXCEEDED", "EXECUTION_UNKNOWN")
    assert -0.01 < late < 0.05
    time.sleep(0.8)
    assert max(beats(path)) < deadline + 0.5
    assert eventually(lambda: all(map(is_asleep, faulty.descendants())))


def test_finally_blocks_run(faulty, tmp_path):
    assert not faulty.call("cleans_up", {"path": str(tmp_path / "beats")}).ok
    assert eventually(lambda: beats(tmp_path / "beats"))


def test_the_log_names_the_setting_to_raise(faulty, tmp_path):
    error = faulty.call("sleeps", {"path": str(tmp_path / "beats")}).error
    assert "`timeout` in [tools.sleeps]" in faulty.logged(error)["hint"]


def test_a_request_can_shorten_the_timeout_but_not_lengthen_it(faulty, tmp_path):
    for tool, timeout in [("reads", 0.2), ("leaves_a_thread", 60)]:
        outcome = faulty.call(tool, {"path": str(tmp_path / "beats")}, timeout=timeout)
        assert outcome.error.code.name == "DEADLINE_EXCEEDED"


def test_a_typed_answer_beats_the_grpc_deadline(faulty, tmp_path):
    request = service_pb2.CallToolRequest(name="hangs", arguments_json="{}")
    assert '"DEADLINE_EXCEEDED"' in call_tool(faulty)(request, timeout=0.5).content


def test_a_cancelled_async_call_costs_its_neighbours_nothing(faulty):
    with ThreadPoolExecutor() as threads:
        neighbour = threads.submit(faulty.call, "async_pid", {"seconds": 1})
        late = faulty.call("async_pid", {"seconds": 60}, timeout=0.3)
    assert late.error.code.name == "DEADLINE_EXCEEDED"
    assert neighbour.result().ok


@pytest.mark.parametrize("transport", ["unary", "stream"])
@pytest.mark.parametrize(("tool", "runs_on"), [("reads", False), ("pays", True)])
def test_a_caller_that_leaves_stops_only_a_tool_without_side_effects(
    faulty, tmp_path, transport, tool, runs_on
):
    path = tmp_path / "beats"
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
