"""Both clients against one real sidecar."""

import asyncio
import json
import signal
import threading

import grpc
import pytest
from anthropic.types import Message
from google.genai import types as genai
from openai.types.chat import ChatCompletion

from harness import eventually
from toolcar_client import (
    AsyncClient,
    Call,
    Client,
    ErrorCode,
    Execution,
    Fault,
    NextAction,
    RequestRefused,
    ToolError,
)


@pytest.fixture
def client(connect, probe):
    return connect(probe.address)


def test_a_dict_and_raw_text_give_the_same_result(client):
    for arguments in ({"text": "hi"}, '{"text": "hi"}'):
        outcome = client.call("echo", arguments, call_id="c1")
        assert (outcome.ok, outcome.error, outcome.call_id) == (True, None, "c1")
        assert outcome.value == json.loads(outcome.content)
        assert outcome.value["text"] == "hi"


def test_repairs_are_reported(client):
    assert [r.kind for r in client.call("echo", '{"text": "a",}').repairs] == ["trailing_comma"]


def test_a_bad_argument_is_a_typed_error(client):
    outcome = client.call("echo", {"key": ""})
    with pytest.raises(ToolError, match="INVALID_RESOURCE_KEY") as raised:
        _ = outcome.value
    error = raised.value
    assert error is outcome.error and not outcome.ok
    assert error.fault is Fault.FAULT_MODEL
    assert error.next_action is NextAction.NEXT_ACTION_FIX_AND_RETRY
    assert error.execution is Execution.EXECUTION_NOT_STARTED
    assert [(v.field, v.rule) for v in error.violations] == [("key", "string.min_len")]


def test_an_unknown_tool_gets_suggestions(client):
    assert "produce" in client.call("produse").error.suggestions


def test_a_failed_tool_has_a_fallback_reply(client):
    error = client.call("explode").error
    assert (error.code, error.fallback_reply) == (ErrorCode.EXECUTION_FAILED, "It is out of order.")
    assert error.error_id


def test_a_timeout_is_the_sidecars_to_enforce(client, tmp_path):
    outcome = client.call("watch", {"folder": str(tmp_path)}, timeout=0.3)
    assert outcome.error.code in (ErrorCode.DEADLINE_EXCEEDED, ErrorCode.OVERLOADED)


def test_context_reaches_the_tool(client):
    assert client.call("whoami", context={"user": "ada"}).value == {"text": "ada"}


@pytest.mark.parametrize(
    "arguments", ['{"text": "\ud83d"}', '{"text": "\\\ud83d"}', {"text": "\ud83d"}], ids=ascii
)
def test_a_lone_surrogate_is_invalid_json(client, arguments):
    assert client.call("echo", arguments).error.code is ErrorCode.INVALID_JSON


def test_a_lone_surrogate_in_a_name_is_an_unknown_tool(client):
    assert client.call("echo\ud83d", call_id="\ud83d").error.code is ErrorCode.TOOL_NOT_FOUND


def test_a_deeply_nested_dict_is_too_large(client):
    arguments = {}
    for _ in range(300):
        arguments = {"text": arguments}
    assert client.call("echo", arguments).error.code is ErrorCode.ARGUMENTS_TOO_LARGE


def test_64_bit_integers_are_exact(client):
    for number, result in [(2**53, 2**53), (2**63 - 1, str(2**63 - 1)), (-(2**63), str(-(2**63)))]:
        assert client.call("echo", {"number": number}).value["number"] == result


def test_large_and_non_latin_payloads(client):
    text = "日本語 עברית 🚗 " * 30_000
    assert client.call("echo", {"text": text}).value["text"] == text
    assert len(client.call("produce", {"size": 6_000_000}).value["text"]) == 6_000_000


def test_oversized_arguments_fail_alone(client):
    sizes = [1, 2_000_000, 1, 80_000_000, 1]
    futures = [client.start("call", "echo", {"text": "x" * size}) for size in sizes]
    codes = [future.result().error and future.result().error.code for future in futures]
    assert codes == [None, ErrorCode.ARGUMENTS_TOO_LARGE] * 2 + [None]


def test_each_of_many_concurrent_calls_gets_its_own_answer(client):
    futures = [client.start("call", "echo", {"number": n}) for n in range(1000)]
    assert [future.result().value["number"] for future in futures] == list(range(1000))


def test_a_slow_call_holds_up_no_other(client, tmp_path):
    slow = client.start("call", "charge", {"folder": str(tmp_path)})
    assert client.call("echo").ok and not slow.done()
    (tmp_path / "go").touch()
    assert slow.result().ok


def test_a_batch_keeps_its_order_and_fails_one_by_one(client):
    outcomes = client.batch([Call("echo", call_id="a"), Call("absent"), Call("echo", call_id="c")])
    assert [(o.call_id, o.ok) for o in outcomes] == [("a", True), ("", False), ("c", True)]
    assert client.batch([]) == []


@pytest.mark.parametrize("mistake", [{"run_id": 7}, {"idempotency_key": 0}, {"context": {"u": 7}}])
def test_a_setting_of_the_wrong_type_is_named(client, mistake):
    with pytest.raises(TypeError, match=next(iter(mistake))):
        client.call("echo", **mistake)


def test_a_batch_says_what_it_takes(client):
    with pytest.raises(TypeError, match="Call values, not dict"):
        client.batch([{"name": "echo"}])


def test_requests_that_are_refused_as_a_whole_raise(client):
    with pytest.raises(RequestRefused, match="128"):
        client.batch([Call("echo")] * 129)
    with pytest.raises(RequestRefused, match="format"):
        client.list_tools("morse")
    with pytest.raises(RequestRefused):
        client.run_turn("openai", "not JSON")


def test_tools_are_listed(client):
    listing = client.list_tools("openai")
    echo = next(tool for tool in listing.tools if tool.name == "echo")
    assert (echo.timeout, echo.rpc) == (30, "probe.Probe/Echo")
    assert "echo" in [tool["function"]["name"] for tool in listing.definitions]
    assert [tool.name for tool in client.list_tools(limit=1).tools] == ["charge", "read_result"]


ARGUMENTS = {"text": "héllo"}
OPENAI_CALL = {"name": "echo", "arguments": json.dumps(ARGUMENTS)}
OPENAI = {
    "id": "r",
    "object": "chat.completion",
    "created": 0,
    "model": "m",
    "choices": [
        {
            "index": 0,
            "finish_reason": "tool_calls",
            "message": {
                "role": "assistant",
                "tool_calls": [{"id": "c", "type": "function", "function": OPENAI_CALL}],
            },
        }
    ],
}
ANTHROPIC = Message(
    id="r",
    type="message",
    role="assistant",
    model="m",
    stop_reason="tool_use",
    content=[{"type": "tool_use", "id": "c", "name": "echo", "input": ARGUMENTS}],
    usage={"input_tokens": 1, "output_tokens": 1},
)
GEMINI_PART = {"function_call": {"name": "echo", "args": ARGUMENTS}, "thought_signature": b"\xff"}
GEMINI = genai.GenerateContentResponse(
    candidates=[{"finish_reason": "STOP", "content": {"role": "model", "parts": [GEMINI_PART]}}]
)
BEDROCK_BLOCKS = [
    {"reasoningContent": {"redactedContent": b"\xff"}},
    {"toolUse": {"toolUseId": "c", "name": "echo", "input": ARGUMENTS}},
]
BEDROCK = {
    "stopReason": "tool_use",
    "output": {"message": {"role": "assistant", "content": BEDROCK_BLOCKS}},
}


def test_a_turn_takes_each_sdks_own_response(client):
    for format, response in [
        ("openai", ChatCompletion.model_validate(OPENAI)),
        ("openai", OPENAI),
        ("openai", json.dumps(OPENAI)),
        ("anthropic", ANTHROPIC),
        ("gemini", GEMINI),
        ("bedrock", BEDROCK),
    ]:
        turn = client.run_turn(format, response)
        assert [outcome.value["text"] for outcome in turn.outcomes] == ["héllo"]
        assert len(turn.messages) == 1 and turn.run_id and not turn.cut_off


def test_a_turn_that_was_cut_off_runs_nothing(client):
    response = ANTHROPIC.model_copy(update={"stop_reason": "max_tokens"})
    turn = client.run_turn("anthropic", response, run_id="r1")
    assert (turn.cut_off, turn.run_id, turn.outcomes[0].ok) == (True, "r1", False)


def test_a_typed_rpcs_status_holds_the_error(probe):
    with grpc.insecure_channel(probe.address) as channel:
        errors = []
        for method in ("/probe.Probe/Explode", "/probe.Probe/Absent"):
            with pytest.raises(grpc.RpcError) as raised:
                channel.unary_unary(method)(b"")
            errors.append(ToolError.from_rpc_error(raised.value))
    assert (errors[0].code, errors[1]) == (ErrorCode.EXECUTION_FAILED, None)


def test_a_cancelled_task_stops_its_tool(probe, tmp_path):
    async def cancel():
        async with AsyncClient(probe.address, connect_timeout=30) as client:
            task = asyncio.create_task(client.call("watch", {"folder": str(tmp_path)}))
            await asyncio.to_thread(eventually, (tmp_path / "started").exists)
            task.cancel()
            await asyncio.to_thread(eventually, (tmp_path / "stopped").exists)
            assert task.cancelled() and (await client.call("echo")).ok

    asyncio.run(cancel())


def test_a_keyboard_interrupt_stops_its_tool(probe, tmp_path):
    def interrupt():
        eventually((tmp_path / "started").exists)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    # A test run in the background inherits an ignored SIGINT.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with Client(probe.address, connect_timeout=30) as client:
        threading.Thread(target=interrupt).start()
        with pytest.raises(KeyboardInterrupt):
            client.call("watch", {"folder": str(tmp_path)})
        signal.signal(signal.SIGINT, previous)
        eventually((tmp_path / "stopped").exists)
        assert client.call("echo").ok
