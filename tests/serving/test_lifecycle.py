"""Starting, reloading and stopping."""

import itertools
import os
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import psutil
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from harness import (
    QUICKSTART,
    TOOLCAR,
    Sidecar,
    eventually,
    is_running,
    program,
    toolcar,
    write_folder,
)
from toolcar.v1 import service_pb2

HANDLERS = """
import os, pathlib, time
from toolcar import tool

while os.path.exists(os.environ.get("GATE", "")):
    time.sleep(0.01)

@tool(timeout=10)
def version(seconds: float = 0, touch: str = "") -> list[int]:
    if touch:
        pathlib.Path(touch).touch()
    time.sleep(seconds)
    return [VERSION, os.getpid()]
"""


def handlers(version):
    return {"handlers.py": HANDLERS.replace("VERSION", str(version))}


def version(sidecar):
    return sidecar.call("version").value[0]


def health(address, service=""):
    with grpc.insecure_channel(address) as channel:
        request = health_pb2.HealthCheckRequest(service=service)
        answer = health_pb2_grpc.HealthStub(channel).Check(request, wait_for_ready=True, timeout=30)
        return answer.ServingStatus.Name(answer.status)


@pytest.mark.parametrize("listen", ["127.0.0.1:0", "unix:{}/s"])
def test_an_address_in_use_is_refused(tmp_path, listen):
    with Sidecar(QUICKSTART, listen=listen.format(tmp_path)) as first:
        second = toolcar("serve", QUICKSTART, "--listen", first.address)
        assert second.returncode == 1
        assert "in use" in second.stderr
        assert first.client.list_tools().tools


def test_a_socket_that_a_killed_sidecar_left_is_taken_over(tmp_path):
    for _ in range(2):
        with Sidecar(QUICKSTART, listen=f"unix:{tmp_path}/s") as sidecar:
            assert sidecar.client.list_tools().tools


def test_probes_follow_start_and_drain(tmp_path):
    gate, started, probes = tmp_path / "gate", tmp_path / "started", f"unix:{tmp_path}/probes"
    folder = write_folder(tmp_path / "tools", handlers(1))
    gate.touch()
    with ThreadPoolExecutor() as threads:
        starting = threads.submit(
            Sidecar, folder, "--health-listen", probes, env={"GATE": str(gate)}
        )
        assert (health(probes), health(probes, "liveness")) == ("NOT_SERVING", "SERVING")
        gate.unlink()
        with starting.result() as sidecar:
            assert health(probes) == "SERVING"
            with grpc.insecure_channel(probes) as channel, pytest.raises(grpc.RpcError) as caught:
                channel.unary_unary("/toolcar.v1.ToolService/ListTools")(b"")
            assert caught.value.code() is grpc.StatusCode.UNIMPLEMENTED

            call = threads.submit(sidecar.call, "version", {"seconds": 2, "touch": str(started)})
            eventually(started.exists)
            family = sidecar.descendants()
            sidecar.process.terminate()
            eventually(lambda: health(probes) == "NOT_SERVING")
            assert call.result().ok
            assert sidecar.process.wait(30) == 0
            assert not any(map(is_running, family))


def test_a_change_is_loaded_and_a_broken_one_is_not(tmp_path):
    with Sidecar(write_folder(tmp_path, handlers(1)), "--reload") as sidecar:
        write_folder(tmp_path, handlers(2))
        eventually(lambda: version(sidecar) == 2)

        write_folder(tmp_path, handlers("("))
        (line, *_) = eventually(
            lambda: [e for e in sidecar.events() if "reload failed" in e["event"]]
        )
        assert line["reason"].startswith("handlers.py:")
        # Even workers that start now run the code that was loaded.
        for _ in range(4):
            worker = psutil.Process(sidecar.call("version").value[1])
            worker.kill()
            eventually(lambda: not is_running(worker))  # noqa: B023
        assert version(sidecar) == 2


def test_a_configmap_is_read_once_and_reloaded(tmp_path):
    def publish(number):
        write_folder(tmp_path / f"..{number}", handlers(number))
        (tmp_path / "..data_tmp").symlink_to(f"..{number}")
        (tmp_path / "..data_tmp").rename(tmp_path / "..data")

    publish(1)
    (tmp_path / "handlers.py").symlink_to("..data/handlers.py")
    with Sidecar(tmp_path, "--reload") as sidecar:
        assert version(sidecar) == 1
        for number in (2, 3):
            publish(number)
            eventually(lambda: version(sidecar) == number)  # noqa: B023


def test_ten_reloads_and_sigterm_lose_no_accepted_call(tmp_path):
    folder, marks, numbers = tmp_path / "tools", tmp_path / "marks", itertools.count()
    marks.mkdir()
    answered, stopping = set(), threading.Event()

    def by_stream(arguments):
        error = sidecar.call("version", arguments).error
        assert not error or (stopping.is_set() and error.execution.name == "EXECUTION_NOT_STARTED")
        return not error

    def by_unary(arguments):
        request = service_pb2.CallToolRequest(name="version", arguments_json=arguments)
        try:
            answer = unary(request.SerializeToString())
        except grpc.RpcError:
            assert stopping.is_set()
            return False
        assert not service_pb2.CallToolResponse.FromString(answer).HasField("error")
        return True

    def keep_calling(call):
        while call(f'{{"seconds": 0.01, "touch": "{marks}/{(number := next(numbers))}"}}'):
            answered.add(str(number))

    with Sidecar(write_folder(folder, handlers(0))) as sidecar, ThreadPoolExecutor(8) as threads:
        unary = grpc.insecure_channel(sidecar.address).unary_unary(
            "/toolcar.v1.ToolService/CallTool"
        )
        callers = [threads.submit(keep_calling, call) for call in [by_stream, by_unary] * 4]
        try:
            for number in range(1, 11):
                write_folder(folder, handlers(number))
                sidecar.process.send_signal(signal.SIGHUP)
                eventually(lambda: version(sidecar) == number)  # noqa: B023
            eventually(lambda: len(sidecar.descendants()) < 20)
        finally:
            stopping.set()
            status = sidecar.stop()
        for caller in callers:
            caller.result()
    assert status == 0
    assert len(answered) > 100
    assert {mark.name for mark in marks.iterdir()} == answered


def test_as_the_first_process_it_reaps_orphans():
    isolate = [program("unshare"), "--pid", "--fork", "--mount-proc", "--kill-child"]
    if subprocess.run([*isolate, "true"], capture_output=True).returncode:
        pytest.skip("this user may not make a PID namespace")
    with Sidecar(QUICKSTART, command=[*isolate, *TOOLCAR]) as sidecar:
        front = sidecar.descendants()[0]
        enter = [program("nsenter"), "--pid", f"--target={front.pid}"]
        subprocess.run([*enter, "sh", "-c", "sleep 0.5 &"], check=True)
        assert len(front.children()) == 2
        eventually(lambda: len(front.children()) == 1)
        os.kill(front.pid, signal.SIGTERM)
        assert sidecar.process.wait(30) == 0


def test_reloads_leave_no_old_contracts_behind():
    def megabytes_after(reloads):
        for _ in range(reloads):
            done = len(sidecar.events("reloaded"))
            sidecar.process.send_signal(signal.SIGHUP)
            eventually(lambda: len(sidecar.events("reloaded")) > done)  # noqa: B023
            assert sidecar.call("query_resource_summary", {"resource_key": "orders-db"}).ok
        return psutil.Process(sidecar.process.pid).memory_info().rss / 1e6

    with Sidecar(QUICKSTART) as sidecar:
        before = megabytes_after(5)
        # One load of this folder holds 1.5 MB.
        assert megabytes_after(12) - before < 9


def test_only_on_one_core_does_grpcs_poller_give_way(quickstart):
    def giving_way(sidecar):
        threads = psutil.Process(sidecar.process.pid).threads()
        return sum(os.sched_getscheduler(thread.id) == os.SCHED_BATCH for thread in threads)

    cores = os.sched_getaffinity(0)
    assert giving_way(quickstart) == (len(cores) == 1)
    with Sidecar(QUICKSTART, command=[program("taskset"), "-c", str(min(cores)), *TOOLCAR]) as one:
        assert giving_way(one) == 1
        assert one.call("query_resource_summary", {"resource_key": "orders-db"}).ok
