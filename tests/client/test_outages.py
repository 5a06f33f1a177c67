"""Both clients while a real sidecar is absent, killed, drained and restarted."""

import json
import signal
import tempfile

import pytest

from harness import Sidecar, eventually
from toolcar.core.settings import DEFAULT_FALLBACK_REPLY
from toolcar_client import Call, ErrorCode, Execution, NextAction, ToolError


@pytest.fixture
def address():
    # Not under tmp_path, which can be longer than a socket's path may be.
    with tempfile.TemporaryDirectory() as folder:
        yield f"unix:{folder}/toolcar.sock"


def test_without_a_sidecar_nothing_is_started(connect, address):
    client = connect(address, connect_timeout=0.1)
    outcomes = [
        client.call("echo", call_id="c"),
        client.call("echo", "x" * 2_000_000, call_id="c"),
        *client.batch([Call("echo", call_id="c")] * 2),
    ]
    for outcome in outcomes:
        error = outcome.error
        assert (error.code, outcome.call_id) == (ErrorCode.UPSTREAM_UNAVAILABLE, "c")
        assert error.execution is Execution.EXECUTION_NOT_STARTED
        assert error.next_action is NextAction.NEXT_ACTION_USE_FALLBACK
        assert address in error.message and error.fallback_reply == DEFAULT_FALLBACK_REPLY
        assert list(json.loads(outcome.content)["error"]) == ["code", "message", "next"]
    with pytest.raises(ToolError, match="UPSTREAM_UNAVAILABLE"):
        client.run_turn("openai", {})


def test_a_call_cut_by_a_kill_runs_once_and_the_next_finds_the_successor(connect, tools, tmp_path):
    folders = [tmp_path / "streamed", tmp_path / "batched"]
    for folder in folders:
        folder.mkdir()
    with Sidecar(tools) as first:
        client = connect(first.address)
        streamed = client.start("call", "charge", {"folder": str(folders[0])})
        batched = client.start("batch", [Call("charge", {"folder": str(folders[1])})])
        eventually(lambda: len(list(tmp_path.glob("*/started"))) == 2)
        eventually(lambda: all((folder / "started").read_text() for folder in folders))
        first.stop(signal.SIGKILL)
    for outcome in (streamed.result(30), *batched.result(30)):
        assert outcome.error.code is ErrorCode.UPSTREAM_UNAVAILABLE
        assert outcome.error.execution is Execution.EXECUTION_UNKNOWN

    waiting = client.start("call", "echo")
    with Sidecar(tools, listen=first.address):
        assert waiting.result(30).ok
        assert client.call("produce", {"size": 1}).ok
    assert [(folder / "started").read_text() for folder in folders] == ["started\n"] * 2


def test_a_drain_answers_calls_in_flight_and_is_not_held_up(connect, tools, address, tmp_path):
    with Sidecar(tools, listen=address) as sidecar:
        client, idle = connect(address), connect(address)
        assert idle.call("echo").ok
        slow = client.start("call", "charge", {"folder": str(tmp_path)})
        eventually((tmp_path / "started").exists)
        sidecar.process.send_signal(signal.SIGTERM)
        latecomer = connect(address, connect_timeout=0.2)
        error = eventually(lambda: latecomer.call("echo").error)
        assert error.execution is Execution.EXECUTION_NOT_STARTED
        (tmp_path / "go").touch()
        assert slow.result(30).value == {"text": "done"}
        assert sidecar.process.wait(20) == 0
