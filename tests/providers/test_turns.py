import json

import pytest
from anthropic.types import Message
from google.genai.types import GenerateContentResponse
from mcp_types.methods import validate_server_result
from openai.types.chat import ChatCompletion
from openai.types.responses import Response

from harness import shared_data
from providers.judges import MCP_VERSION, judge_results
from toolcar.providers import TURN_FORMATS, FormatError, Turn, TurnCall, read_turn, write_results

ERROR = b'{"error":{"code":"REJECTED"}}'
# One call, with ARGS and STOP to fill in, and the reason that ends a good turn.
BODIES = {
    "openai": (
        '{"choices":[{"finish_reason":STOP,"message":{"tool_calls":'
        '[{"id":"c","type":"function","function":{"name":"f","arguments":ARGS}}]}}]}',
        "tool_calls",
    ),
    "openai-responses": (
        '{"status":STOP,"output":[{"type":"function_call","call_id":"c","name":"f",'
        '"arguments":ARGS}]}',
        "completed",
    ),
    "anthropic": (
        '{"stop_reason":STOP,"content":[{"type":"tool_use","id":"c","name":"f","input":ARGS}]}',
        "tool_use",
    ),
    "gemini": (
        '{"candidates":[{"finishReason":STOP,"content":{"parts":'
        '[{"functionCall":{"id":"c","name":"f","args":ARGS}}]}}]}',
        "STOP",
    ),
    "bedrock": (
        '{"stopReason":STOP,"output":{"message":{"content":'
        '[{"toolUse":{"toolUseId":"c","name":"f","input":ARGS}}]}}}',
        "tool_use",
    ),
}
SDK_TYPES = {
    "openai": ChatCompletion.construct,
    "openai-responses": Response.construct,
    "anthropic": Message.construct,
    "gemini": lambda **body: GenerateContentResponse._from_response(response=body, kwargs={}),
}


def body(format, arguments="{}", stop=...):
    template, finished = BODIES[format]
    stop = json.dumps(finished if stop is ... else stop)
    return template.replace("STOP", stop).replace("ARGS", arguments)


def recorded(format):
    folder = shared_data("provider-wire") / ("openai-chat" if format == "openai" else format)
    texts = {path.stem: path.read_text() for path in sorted(folder.glob("response-*.json"))}
    assert len(texts) == 5
    return texts


@pytest.mark.parametrize("format", BODIES)
@pytest.mark.parametrize("result", [(b'{"a":1}', False), ('"é"'.encode(), False), (ERROR, True)])
def test_every_recorded_response_gives_valid_result_messages(format, result):
    for name, text in recorded(format).items():
        turn = read_turn(format, text)
        assert not turn.cut_off
        assert (len(turn.calls) > 1) == ("parallel" in name or "two" in name)
        assert all(isinstance(json.loads(call.arguments), dict) for call in turn.calls)
        messages = json.loads(write_results(format, turn, [result] * len(turn.calls)))
        assert judge_results(format, messages) == [call.id for call in turn.calls]


@pytest.mark.parametrize("format", SDK_TYPES)
def test_an_sdk_dump_reads_like_the_wire(format):
    def parsed(text):
        turn = read_turn(format, text)
        return turn.cut_off, [(c.id, c.name, json.loads(c.arguments)) for c in turn.calls]

    for text in recorded(format).values():
        dump = SDK_TYPES[format](**json.loads(text)).model_dump_json(warnings=False)
        assert parsed(dump) == parsed(text)


@pytest.mark.parametrize("format", BODIES)
def test_a_body_of_another_provider_is_refused(format):
    for other in set(TURN_FORMATS) - {format}:
        for text in (body(format), *recorded(format).values()):
            with pytest.raises(FormatError):
                read_turn(other, text)


@pytest.mark.parametrize("format", BODIES)
def test_arguments_arrive_as_written(format):
    exact = '{"a": 1, "a": 123456789012345678901234567890.10}'
    assert read_turn(format, body(format, exact)) == Turn([TurnCall("c", "f", exact)], False)
    assert read_turn(format, body(format, json.dumps(' {"a": '))).calls[0].arguments == ' {"a": '
    assert read_turn(format, body(format, "null")).calls[0].arguments == "{}"


@pytest.mark.parametrize("format", BODIES)
@pytest.mark.parametrize("stop", ["length", "max_tokens", "stop_sequence", "brand_new", None])
def test_a_turn_is_cut_off_unless_it_is_known_to_be_whole(format, stop):
    assert read_turn(format, body(format, stop=stop)) == Turn([TurnCall("c", "f", "{}")], True)


def test_one_incomplete_item_cuts_off_a_response():
    text = body("openai-responses", '"{}","status":"incomplete"')
    assert read_turn("openai-responses", text).cut_off


def test_a_blocked_gemini_prompt_is_cut_off():
    assert read_turn("gemini", '{"promptFeedback":{"blockReason":"SAFETY"}}') == Turn([], True)


def test_compatible_servers_say_stop_and_leave_out_ids():
    calls = [{"function": {"name": "f", "arguments": {}}}] * 2 + [{"type": "custom", "id": "x"}]
    choice = {"finish_reason": "stop", "message": {"tool_calls": calls}}
    turn = read_turn("openai", json.dumps(choice))
    assert turn == Turn([TurnCall("call_0", "f", "{}"), TurnCall("call_1", "f", "{}")], False)


def test_a_turn_without_calls_has_no_messages():
    turn = read_turn("anthropic", '{"content":[{"type":"text"}],"stop_reason":"stop_sequence"}')
    assert turn == Turn([], False)
    assert write_results("anthropic", turn, []) == "[]"


@pytest.mark.parametrize("format", TURN_FORMATS)
@pytest.mark.parametrize(
    "text",
    [
        "",
        "secret",
        '"secret"',
        '["secret"]',
        '{"error":{"message":"secret"}}',
        '{"role":"assistant","content":"secret","tool_calls":[]}',
        '{"role":"assistant","content":[{"type":"tool_use","name":"secret"}]}',
        '{"role":"model","parts":[{"functionCall":{"name":"secret"}}]}',
        '{"type":"tool_use","name":"secret","input":{"a":1}}',
        '{"choices":[{"delta":{"content":"secret"}}]}',
        '{"method":"secret","params":{"name":"f"}}',
        pytest.param('{"secret":' * 100_000, id="deep"),
        pytest.param('{"secret":"\ud800"}', id="surrogate"),
    ],
)
def test_a_wrong_body_is_refused_without_quoting_it(format, text):
    with pytest.raises(FormatError, match=f"The format `{format}` takes") as caught:
        read_turn(format, text)
    assert "secret" not in str(caught.value)


def test_gemini_gets_exact_numbers_one_error_key_and_no_reference():
    turn = Turn([TurnCall("", "f", "{}")] * 3, False)
    results = [(b"1.10", False), (ERROR, True), (b'{"$ref":"a"}', False)]
    text = write_results("gemini", turn, results)
    responses = [part["functionResponse"]["response"] for part in json.loads(text)[0]["parts"]]
    assert responses == [{"output": 1.1}, json.loads(ERROR), {"output": '{"$ref":"a"}'}]
    assert "1.10" in text


@pytest.mark.parametrize("result", [(b"[1]", False), (ERROR, True)])
def test_mcp_takes_a_request_or_its_params(result):
    params = {"name": "f", "arguments": {"a": 1}, "_meta": {}}
    request = {"jsonrpc": "2.0", "id": 7, "method": "tools/call", "params": params}
    assert read_turn("mcp", json.dumps(request)).calls == [TurnCall("7", "f", '{"a": 1}')]
    (answer,) = json.loads(write_results("mcp", read_turn("mcp", json.dumps(params)), [result]))
    validate_server_result("tools/call", MCP_VERSION, answer)
    assert answer["isError"] == result[1] != ("structuredContent" in answer)
