"""No tool hurts another."""

import os
import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from harness import Sidecar, eventually, is_running, write_folder
from noise import despite_noise
from toolcar_client import Call


@pytest.mark.parametrize(
    ("how", "logged"),
    [("exit", "status 3"), ("segfault", "Segmentation fault"), ("hog", "--worker-memory-mb")],
)
def test_a_dying_worker_costs_that_call_only(faulty, tmp_path, how, logged):
    neighbour = Call("pays", {"path": str(tmp_path / "beats"), "seconds": 0.3})
    survivor, victim = faulty.client.batch([neighbour, Call("dies", {"how": how})])

    assert survivor.ok
    assert victim.error.code.name == "WORKER_CRASHED"
    assert victim.error.execution.name == "EXECUTION_UNKNOWN"
    assert eventually(lambda: logged in faulty.log)
    assert faulty.call("pid").ok


def test_an_async_crash_costs_only_the_calls_of_that_tool(faulty):
    calls = [Call("async_pid", {"seconds": 0.6}), Call("dies_async", {"seconds": 30})]
    other, *victims = faulty.client.batch([*calls, Call("dies_async", {"seconds": 0.2})])
    assert other.ok
    assert [victim.error.code.name for victim in victims] == ["WORKER_CRASHED"] * 2


@pytest.mark.parametrize("name", ["SystemExit", "KeyboardInterrupt"])
def test_any_exception_is_a_failed_call(faulty, name):
    error = faulty.call("raises", {"name": name}).error
    assert error.code.name == "EXECUTION_FAILED"
    assert faulty.logged(error)["exception"] == name


def test_asyncio_does_not_log_the_text_of_a_stray_exception(faulty):
    assert faulty.call("fails_in_a_task", {"secret": "s3cret"}).ok
    eventually(lambda: "uncaught outside a call: ValueError" in faulty.log)
    assert "s3cret" not in faulty.log


@despite_noise
def test_a_worker_keeps_its_priority_through_a_heavy_import(tmp_path):
    handlers = """
        import os, time
        from toolcar import tool
        while time.process_time() < 0.3:
            pass

        @tool(timeout=20)
        def niceness(spin: bool) -> int:
            while spin and os.nice(0) != 15:
                pass
            return os.nice(0)
    """
    with Sidecar(write_folder(tmp_path, {"handlers.py": handlers})) as sidecar:
        assert sidecar.call("niceness", {"spin": False}).value == os.nice(0)
        assert sidecar.call("niceness", {"spin": True}).value == 15


def test_printing_is_logged_with_its_tool_and_a_flood_is_cut(faulty):
    assert faulty.call("prints", {"text": "héllo"}).ok
    assert eventually(lambda: faulty.events("tool output", tool="prints", text="héllo"))

    assert faulty.call("floods").value == "done"
    assert eventually(lambda: faulty.events("tool output dropped", tool="floods"))
    assert len(faulty.events("tool output", tool="floods")) < 5000


@pytest.mark.parametrize("spinning", [False, True])
@despite_noise
def test_a_hundred_hung_calls_leave_other_tools_quick(faulty, spinning):
    assert faulty.call("pid").ok
    with ThreadPoolExecutor() as threads:
        hung = threads.submit(faulty.client.batch, [Call("hangs", {"spinning": spinning})] * 100)
        slowest = 0
        for _ in range(60):
            began = time.monotonic()
            assert faulty.call("pid").ok
            slowest = max(slowest, time.monotonic() - began)
            time.sleep(0.05)
    assert slowest < 0.1
    endings = Counter((o.error.code.name, o.error.execution.name) for o in hung.result())
    assert endings == {
        ("DEADLINE_EXCEEDED", "EXECUTION_UNKNOWN"): 24,
        ("OVERLOADED", "EXECUTION_NOT_STARTED"): 76,
    }


def test_a_worker_killed_while_idle_is_replaced(faulty):
    victim = psutil.Process(faulty.call("pid").value)
    victim.kill()
    eventually(lambda: not is_running(victim))
    assert faulty.call("pid").value != victim.pid


def test_the_sidecar_outlives_its_warden_and_no_tool_does(faulty_folder, tmp_path):
    path = tmp_path / "beats"
    with Sidecar(faulty_folder) as sidecar, ThreadPoolExecutor() as threads:
        call = threads.submit(sidecar.call, "waits_for_a_child", {"path": str(path)})
        eventually(path.exists)
        warden, *family = sidecar.descendants()
        warden.kill()
        assert call.result().error.execution.name == "EXECUTION_UNKNOWN"
        eventually(lambda: not any(map(is_running, family)))
        assert eventually(lambda: sidecar.call("pid").ok)


def test_nothing_is_left_after_the_sidecar_is_killed(faulty_folder, tmp_path):
    path = tmp_path / "beats"
    with Sidecar(faulty_folder) as sidecar, ThreadPoolExecutor() as threads:
        for tool in ("leaves_a_daemon", "sits_in_c"):
            threads.submit(sidecar.call, tool, {"path": str(path)})
        eventually(path.exists)
        family = sidecar.descendants()
        sidecar.stop(signal.SIGKILL)
    assert eventually(lambda: not any(map(is_running, family)))
    size = path.stat().st_size
    time.sleep(0.2)
    assert path.stat().st_size == size


@despite_noise
def test_a_slow_import_does_not_make_calls_wait_after_one_kill(tmp_path):
    handlers = """
        import time
        from toolcar import tool
        time.sleep(2)

        @tool(timeout=0.5)
        def nap(seconds: float) -> None:
            time.sleep(seconds)
    """
    with Sidecar(write_folder(tmp_path, {"handlers.py": handlers})) as sidecar:
        assert sidecar.call("nap", {"seconds": 60}).error.code.name == "DEADLINE_EXCEEDED"
        assert all(sidecar.call("nap", {"seconds": 0}).ok for _ in range(20))


def test_a_module_that_dies_at_import_is_retried_with_back_off(tmp_path):
    handlers = """
        import os
        from toolcar import tool
        if os.path.exists("outage"):
            os._exit(1)

        @tool
        def pid() -> int:
            return os.getpid()
    """
    with Sidecar(write_folder(tmp_path, {"handlers.py": handlers})) as sidecar:
        (tmp_path / "outage").touch()
        os.kill(sidecar.call("pid").value, signal.SIGKILL)
        eventually(lambda: len(sidecar.events("a worker could not start")) >= 3)
        pauses = [line["retry_in"] for line in sidecar.events("a worker could not start")]
        assert pauses[0] < pauses[1] < pauses[2]
        assert sidecar.call("pid").ok

        (tmp_path / "outage").unlink()
        assert eventually(lambda: len(sidecar.descendants()) == 3 and sidecar.call("pid").ok)
