"""Each stated limit, from both sides, with a cap on the front's memory and on the time taken."""

import asyncio
import json
import threading
import urllib.request
from collections import Counter

import grpc
import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from harness import Sidecar, eventually, write_folder
from toolcar.core.settings import MIB
from toolcar.v1 import service_pb2 as api
from toolcar_client import Call

pytestmark = pytest.mark.timeout(60)

HANDLERS = """
    import asyncio, os
    from typing import Any
    from toolcar import tool

    @tool(timeout=30)
    def takes(value: Any = None) -> bool:
        return True

    @tool(timeout=30, max_result_tokens=10**9, idempotency_level="NO_SIDE_EFFECTS")
    def gives(size: int) -> str:
        return "x" * size

    @tool(timeout=30, idempotency_level="NO_SIDE_EFFECTS")
    async def waits(padding: str = "") -> None:
        await asyncio.sleep(60)

    @tool(timeout=30, max_result_tokens=10**9, idempotency_level="NO_SIDE_EFFECTS")
    async def trickles(seconds: float) -> str:
        await asyncio.sleep(seconds)
        return "x" * 2**20
"""
MEMORY_CAP = 700 * MIB
STREAM = "/toolcar.v1.ToolService/StreamCalls"


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = write_folder(tmp_path_factory.mktemp("limits"), {"tools.py": HANDLERS})
    with Sidecar(folder, "--metrics-listen", "127.0.0.1:0") as started:
        yield started


@pytest.fixture
def sidecar(served):
    """Its front is killed if it passes the cap, and must still answer after the test."""
    front, done = psutil.Process(served.process.pid), threading.Event()

    def enforce():
        while not done.wait(0.01):
            if front.memory_info().rss > MEMORY_CAP:
                return front.kill()
        return None

    threading.Thread(target=enforce, daemon=True).start()
    yield served
    done.set()
    assert served.call("takes").ok


def code(outcome):
    return "OK" if outcome.ok else outcome.error.code.name


def counted_as_overloaded(sidecar, tool):
    address = sidecar.events("serving metrics")[0]["listen"]
    with urllib.request.urlopen(f"http://{address}/metrics") as page:
        families = text_string_to_metric_families(page.read().decode())
    return sum(
        sample.value
        for family in families
        for sample in family.samples
        if sample.name.endswith("_count") and {tool, "OVERLOADED"} <= set(sample.labels.values())
    )


def frames(name, arguments, count, each=128):
    request = api.CallToolRequest(name=name, arguments_json=json.dumps(arguments))
    for first in range(0, count, each):
        ids = range(first, min(first + each, count))
        calls = [{"id": id, "request": request} for id in ids]
        yield api.StreamCallsRequest(calls=calls).SerializeToString()


def results(stream):
    for data in stream:
        yield from api.StreamCallsResponse.FromString(data).results


@pytest.mark.parametrize(
    ("size", "ending"),
    [(MIB, "OK"), (MIB + 1, "ARGUMENTS_TOO_LARGE"), (60 * MIB, "ARGUMENTS_TOO_LARGE")],
)
def test_the_size_of_arguments(sidecar, size, ending):
    assert code(sidecar.call("takes", '{"value":"' + "x" * (size - 12) + '"}')) == ending


@pytest.mark.parametrize(
    ("depth", "ending"), [(64, "OK"), (65, "ARGUMENTS_TOO_LARGE"), (500_000, "ARGUMENTS_TOO_LARGE")]
)
def test_the_depth_of_arguments(sidecar, depth, ending):
    text = '{"value":' + "[" * (depth - 1) + "]" * (depth - 1) + "}"
    assert code(sidecar.call("takes", text)) == ending


def test_the_size_of_a_batch(sidecar):
    assert all(outcome.ok for outcome in sidecar.client.batch([Call("takes", {})] * 128))
    for count in 129, 200_000:
        batch = api.BatchCallToolsRequest(calls=[api.CallToolRequest(name="takes")] * count)
        with (
            grpc.insecure_channel(sidecar.address) as channel,
            pytest.raises(grpc.RpcError) as error,
        ):
            channel.unary_unary("/toolcar.v1.ToolService/BatchCallTools")(batch.SerializeToString())
        assert error.value.code() is grpc.StatusCode.INVALID_ARGUMENT


def test_the_size_of_a_message(sidecar):
    with grpc.insecure_channel(sidecar.address) as channel, pytest.raises(grpc.RpcError) as error:
        channel.unary_unary("/toolcar.v1.ToolService/CallTool")(bytes(64 * MIB + 1))
    assert error.value.code() is grpc.StatusCode.RESOURCE_EXHAUSTED


@pytest.mark.parametrize(("size", "ending"), [(64 * MIB - 2, "OK"), (64 * MIB, "INVALID_OUTPUT")])
def test_the_size_of_a_result(sidecar, size, ending):
    assert code(sidecar.call("gives", {"size": size})) == ending


@pytest.mark.parametrize(("padding", "each", "room"), [(0, 128, 2048), (MIB - 20, 1, 128)])
def test_the_queue_of_a_tool(sidecar, padding, each, room):
    with grpc.insecure_channel(sidecar.address) as channel:
        sent = frames("waits", {"padding": "x" * padding}, room + 1, each)
        refused = next(results(channel.stream_stream(STREAM)(sent)))
        assert refused.id == room
        assert '"OVERLOADED"' in refused.response.content
        assert sidecar.call("takes").ok
    eventually(lambda: code(sidecar.call("waits", timeout=0.2)) == "DEADLINE_EXCEEDED")


def test_a_stream_that_is_never_read_is_given_up(sidecar):
    request = api.CallToolRequest(name="trickles")
    frame = api.StreamCallsRequest(calls=[{"id": id, "request": request} for id in range(1000)])
    for call in frame.calls:
        # No result comes until all frames are taken: with results unsent, reading pauses.
        call.request.arguments_json = json.dumps({"seconds": 2 + call.id / 100})

    async def send_and_wait():
        async with grpc.aio.insecure_channel(sidecar.address) as channel:
            stream = channel.stream_stream(STREAM)()
            for first in range(0, 1000, 125):
                part = api.StreamCallsRequest(calls=frame.calls[first : first + 125])
                await stream.write(part.SerializeToString())
            await asyncio.to_thread(
                eventually, lambda: sidecar.events(tool="trickles", code="CANCELLED")
            )
            with pytest.raises(grpc.RpcError) as error:
                async for _ in stream:
                    pass
            assert error.value.code() is grpc.StatusCode.ABORTED

    asyncio.run(send_and_wait())


def test_a_flood_on_one_stream_gets_one_answer_for_each_call(sidecar):
    count = 100_000
    with grpc.insecure_channel(sidecar.address) as channel:
        sent = list(frames("takes", {}, count))
        answers = {}
        for result in results(channel.stream_stream(STREAM)(iter(sent))):
            assert result.id not in answers
            answers[result.id] = json.loads(result.response.content)
    endings = Counter(answer is True or answer["error"]["code"] for answer in answers.values())
    assert len(answers) == count
    assert endings[True] > 2048
    assert endings.keys() <= {True, "OVERLOADED"}
    assert counted_as_overloaded(sidecar, "takes") == endings["OVERLOADED"]


def test_a_call_behind_a_backlog_is_answered_at_its_deadline_not_at_its_turn(sidecar):
    count = 20_000
    request = {"name": "takes", "arguments_json": "{}", "timeout": {"nanos": 50_000_000}}
    hurried = api.StreamCallsRequest(calls=[{"id": 10**6, "request": request}])
    with grpc.insecure_channel(sidecar.address) as channel:
        sent = [*frames("takes", {}, count), hurried.SerializeToString()]
        order = [result.id for result in results(channel.stream_stream(STREAM)(iter(sent)))]
    assert len(order) == count + 1
    assert order.index(10**6) < count - 2048
