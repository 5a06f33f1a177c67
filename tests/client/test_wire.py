"""What the clients put on the wire, seen by a scripted server that can say what no sidecar does."""

import asyncio
import gc
import pickle
import subprocess
import sys
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from decimal import Decimal

import grpc
import pytest
from opentelemetry import trace

import toolcar_client
from harness import eventually
from toolcar.v1 import errors_pb2
from toolcar.v1 import service_pb2 as pb
from toolcar_client import (
    AsyncClient,
    Call,
    Client,
    ErrorCode,
    Execution,
    RequestRefused,
    ToolError,
)


class Scripted:
    """Echoes arguments. The names `hold`, `drain`, `break` and `future` do something else."""

    def __init__(self):
        self.streams = []  # The metadata of each.
        self.calls = []
        self.unary = []
        self.cancels = []
        self.half_closes = 0
        self.refusals = []  # Statuses for the next streams.
        self.release = threading.Event()
        self.server = grpc.server(ThreadPoolExecutor(16))
        methods = {
            "StreamCalls": grpc.stream_stream_rpc_method_handler(self.stream),
            "CallTool": grpc.unary_unary_rpc_method_handler(self.call),
            "RunTurn": grpc.unary_unary_rpc_method_handler(self.turn),
        }
        handler = grpc.method_handlers_generic_handler("toolcar.v1.ToolService", methods)
        self.server.add_generic_rpc_handlers([handler])
        self.address = f"127.0.0.1:{self.server.add_insecure_port('127.0.0.1:0')}"
        self.server.start()

    def stream(self, frames, context):
        self.streams.append(dict(context.invocation_metadata()))
        if self.refusals:
            context.abort(self.refusals.pop(), "Scripted.")
        context.send_initial_metadata(())
        held = []
        for frame in map(pb.StreamCallsRequest.FromString, frames):
            self.cancels += frame.cancel
            for call in frame.calls:
                self.calls.append(call)
                if call.request.name == "break":
                    context.abort(grpc.StatusCode.INTERNAL, "Scripted.")
                elif call.request.name in ("hold", "drain"):
                    held.append(call)
                    yield self.frame([], draining=call.request.name == "drain")
                else:
                    yield self.frame([call])
        self.half_closes += 1
        self.release.wait(30)
        yield self.frame(held)

    def frame(self, calls, draining=False):
        results = [{"id": call.id, "response": self.answer(call.request)} for call in calls]
        return pb.StreamCallsResponse(results=results, draining=draining).SerializeToString()

    def answer(self, request):
        error = {"code": 99, "fault": 9, "next_action": 9, "retries_left": 0}
        return pb.CallToolResponse(
            content="x" * 70_000_000 if request.name == "huge" else request.arguments_json,
            error=error if request.name == "future" else None,
        )

    def call(self, data, context):
        request = pb.CallToolRequest.FromString(data)
        self.unary.append(request)
        if request.name == "hold":
            context.add_callback(lambda: self.cancels.append("unary"))
            self.release.wait(30)
        return self.answer(request).SerializeToString()

    def turn(self, data, context):
        self.unary.append(dict(context.invocation_metadata()))
        return pb.RunTurnResponse(messages_json="[]").SerializeToString()


@pytest.fixture
def server():
    server = Scripted()
    yield server
    server.release.set()
    server.server.stop(None).wait()


def test_concurrent_calls_share_one_stream(connect, server):
    client = connect(server.address)
    futures = [client.start("call", "echo", {"n": n}) for n in range(300)]
    assert [future.result().value["n"] for future in futures] == list(range(300))
    assert len(server.streams) == 1


def test_python_values_are_sent_exactly(connect, server):
    arguments = {
        "at": datetime(2026, 1, 2, tzinfo=UTC),
        "price": Decimal("0.10000000000000000001"),
        "id": uuid.UUID(int=1),
        "big": 10**30,
        "blob": b"\xff",
    }
    assert connect(server.address).call("echo", arguments).content == (
        '{"at":"2026-01-02T00:00:00Z","price":0.10000000000000000001,'
        f'"id":"00000000-0000-0000-0000-000000000001","big":{10**30},"blob":"/w=="}}'
    )


@pytest.mark.parametrize(("timeout", "nanos"), [(None, 0), (1.5, 1_500_000_000), (0, 1), (-3, 1)])
def test_no_time_left_is_not_sent_as_no_timeout(server, timeout, nanos):
    with Client(server.address, connect_timeout=30) as client:
        client.call("echo", timeout=timeout)
    assert server.calls[0].request.timeout.ToNanoseconds() == nanos


def test_a_large_call_goes_alone_and_holds_nothing_up(connect, server):
    client = connect(server.address)
    large = client.start("call", "hold", {"text": "x" * 2_000_000})
    eventually(lambda: server.unary)
    assert client.call("echo").ok
    server.release.set()
    assert len(large.result().value["text"]) == 2_000_000


def test_a_call_past_the_receive_limit_is_too_large(connect, server):
    error = connect(server.address).call("echo", "x" * 5_000_000).error
    assert error.code is ErrorCode.ARGUMENTS_TOO_LARGE
    assert error.execution is Execution.EXECUTION_NOT_STARTED


def test_a_cancelled_large_call_ends_its_rpc(server):
    async def cancel():
        async with AsyncClient(server.address, connect_timeout=30) as client:
            task = asyncio.create_task(client.call("hold", "x" * 2_000_000))
            await asyncio.to_thread(eventually, lambda: server.unary)
            task.cancel()
            await asyncio.to_thread(eventually, lambda: server.cancels == ["unary"])

    asyncio.run(cancel())


def test_a_response_may_be_over_64_mib(server):
    with Client(server.address, connect_timeout=30) as client:
        assert len(client.call("huge").content) == 70_000_000


def test_draining_half_closes_and_new_calls_use_a_new_stream(connect, server):
    client = connect(server.address)
    old = client.start("call", "drain", {"n": 1})
    eventually(lambda: server.half_closes)
    assert client.call("echo").ok
    assert len(server.streams) == 2
    server.release.set()
    assert old.result().value == {"n": 1}


def test_a_call_on_a_broken_stream_is_not_sent_again(connect, server):
    client = connect(server.address)
    assert client.call("break").error.execution is Execution.EXECUTION_UNKNOWN
    assert client.call("echo").ok
    assert [call.request.name for call in server.calls] == ["break", "echo"]


def test_a_new_token_gets_a_new_stream(connect, server):
    tokens = iter(["a", "a", "b", "b"])
    client = connect(server.address, token=lambda: next(tokens))
    assert all(client.call("echo").ok for _ in range(3))
    client.run_turn("openai", {})
    assert [stream["authorization"] for stream in server.streams] == ["Bearer a", "Bearer b"]
    assert server.unary[0]["authorization"] == "Bearer b"


def test_a_malformed_token_is_not_quoted(connect, server):
    with pytest.raises(ValueError, match="printable") as raised:
        connect(server.address, token="secret\n").call("echo")
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize("status", ["UNAUTHENTICATED", "PERMISSION_DENIED"])
def test_refused_credentials_are_permission_denied(connect, server, status):
    server.refusals = [grpc.StatusCode[status]] * 2
    client = connect(server.address, token="a")
    error = client.call("echo").error
    assert error.code is ErrorCode.PERMISSION_DENIED
    assert error.execution is Execution.EXECUTION_NOT_STARTED
    with pytest.raises(ToolError, match="PERMISSION_DENIED"):
        client.list_tools()
    assert client.call("echo").ok


def test_an_rpc_that_the_server_lacks_is_refused(connect, server):
    with pytest.raises(RequestRefused, match="UNIMPLEMENTED"):
        connect(server.address).batch([Call("echo")])


def test_numbers_from_a_newer_sidecar_are_kept(connect, server):
    error = pickle.loads(pickle.dumps(connect(server.address).call("future").error))
    assert (error.code, error.code.name, error.fault) == (99, "UNRECOGNIZED_99", 9)
    assert (error.retries_left, error.retry_after) == (0, None)


def test_closing_answers_every_waiter(connect, server):
    client = connect(server.address)
    futures = [client.start("call", "hold", "x" * size) for size in (1, 1, 2_000_000)]
    eventually(lambda: len(server.calls) == 2 and server.unary)
    client.close()
    for future in futures:
        error = future.result(30).error
        assert (error.code, error.execution) == (ErrorCode.CANCELLED, Execution.EXECUTION_UNKNOWN)
    with pytest.raises(RuntimeError, match="closed"):
        client.call("echo")


def test_the_current_span_travels_with_each_call(server):
    state = trace.TraceState([("vendor", "x")])
    span = trace.NonRecordingSpan(trace.SpanContext(1, 2, False, trace.TraceFlags(1), state))
    parent = f"00-{1:032x}-{2:016x}-01"
    with Client(server.address, connect_timeout=30) as client:
        with trace.use_span(span):
            client.call("echo")
            client.run_turn("openai", {})
        client.call("echo")
    headers = [(call.request.traceparent, call.request.tracestate) for call in server.calls]
    assert headers == [(parent, "vendor=x"), ("", "")]
    assert (server.unary[0]["traceparent"], server.unary[0]["tracestate"]) == headers[0]


def test_a_forgotten_client_hangs_up(server):
    earlier = set(threading.enumerate())
    assert Client(server.address, connect_timeout=30).call("echo").ok
    gc.collect()
    eventually(lambda: all(t.name != "toolcar" or t in earlier for t in threading.enumerate()))


def test_open_clients_let_the_interpreter_exit_and_import_little(server):
    program = f"""
import asyncio, sys
from toolcar_client import AsyncClient, Client
blocking, other = Client({server.address!r}), AsyncClient({server.address!r})
assert blocking.call("echo").ok
for _ in range(2):  # A client outlives its first event loop.
    assert asyncio.run(other.call("echo")).ok
assert not {{"opentelemetry", "pydantic"}} & set(sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, b"")


def test_an_error_has_every_field_of_the_proto():
    fields = errors_pb2.ToolError.DESCRIPTOR.fields_by_name
    assert set(fields) <= set(vars(ToolError(errors_pb2.ToolError())))


def test_all_public_names_are_listed():
    public = [name for name in vars(toolcar_client) if not name.startswith("_")]
    assert sorted(public) == sorted(toolcar_client.__all__)
