"""Whole turns through a real sidecar, and the examples in docs/providers.md."""

import json
import re
import shlex
import shutil
from types import SimpleNamespace

import pytest
from openai.types.chat import ChatCompletion

from harness import QUICKSTART, ROOT, Sidecar, toolcar, write_folder
from providers.judges import judge_results
from providers.test_turns import BODIES, SDK_TYPES, body, recorded
from toolcar.providers import read_turn

GOOD = '{"resource_key": "orders-db"}'


@pytest.fixture(scope="module")
def client():
    with Sidecar(QUICKSTART) as sidecar:
        yield sidecar.client


def example(language):
    page = (ROOT / "docs" / "providers.md").read_text()
    (block,) = re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL)
    return block


def completion(*arguments, content=None):
    functions = [{"name": "query_resource_summary", "arguments": text} for text in arguments]
    calls = [{"id": f"c{n}", "type": "function", "function": f} for n, f in enumerate(functions)]
    message = {"role": "assistant", "content": content, "tool_calls": calls}
    return {"choices": [{"finish_reason": "tool_calls", "message": message}]}


def codes(turn):
    return [outcome.error and outcome.error.code.name for outcome in turn.outcomes]


def test_every_recorded_response_is_run_and_answered(tmp_path):
    responses = [(format, text) for format in BODIES for text in recorded(format).values()]
    sent = [call for response in responses for call in read_turn(*response).calls]
    handlers = "from typing import Any\nfrom toolcar import tool\n"
    for name in {call.name for call in sent}:
        keys = {key for call in sent if call.name == name for key in json.loads(call.arguments)}
        parameters = ", ".join(f"{key}: Any = None" for key in keys)
        handlers += f"@tool({name!r}, timeout=30)\ndef f{len(handlers)}({parameters}) -> dict:\n"
        handlers += "    return {k: v for k, v in locals().items() if v is not None}\n"
    with Sidecar(write_folder(tmp_path, {"echoes.py": handlers})) as sidecar:
        for format, text in responses:
            calls = read_turn(format, text).calls
            objects = [SDK_TYPES[format](**json.loads(text))] if format in SDK_TYPES else []
            for response in (text, json.loads(text), *objects):
                turn = sidecar.client.run_turn(format, response)
                assert [o.value for o in turn.outcomes] == [json.loads(c.arguments) for c in calls]
                assert judge_results(format, turn.messages) == [call.id for call in calls]


@pytest.mark.parametrize("half", ["\ud83d", "\ude00", "\\\ud83d", "\ud83d\ud83d", "\ude00\ud83d"])
@pytest.mark.parametrize("send", [json.dumps, dict])
def test_half_a_surrogate_pair_spoils_only_its_own_call(client, half, send):
    whole = {"resource_key": "\U0001f600 \\ud83d"}
    broken = (f'{{"resource_key": "{half}"}}', {"resource_key": half})
    response = completion(GOOD, *broken, whole, json.dumps(whole), content=half)
    turn = client.run_turn("openai", send(response))
    assert codes(turn) == [None, *["INVALID_JSON"] * 2, *["RESOURCE_NOT_FOUND"] * 2]


@pytest.mark.parametrize("format", BODIES)
def test_half_a_surrogate_pair_is_the_models_mistake_in_every_format(client, format):
    text = body(format, r'{"resource_key": "\uD83D"}').replace('"f"', '"query_resource_summary"')
    turn = client.run_turn(format, text)
    assert codes(turn) == ["INVALID_JSON"]
    assert "surrogate" in turn.outcomes[0].content


def test_the_python_example(client):
    response = ChatCompletion.construct(**completion(GOOD))
    completions = SimpleNamespace(create=lambda **_: response)
    llm = SimpleNamespace(chat=SimpleNamespace(completions=completions))
    names = {"client": client, "llm": llm, "model": "scripted", "messages": []}
    exec(example("python"), names)
    asked, answered = names["messages"]
    assert answered["tool_call_id"] == asked.tool_calls[0].id
    assert json.loads(answered["content"])["summary_state"] == "healthy"


def test_the_example_of_a_rule_in_a_description(client):
    schema = client.list_tools("anthropic").definitions[0]["input_schema"]
    assert schema["properties"]["window_days"] == json.loads(example("json"))


def test_the_commands_for_ci_pass_until_a_contract_is_tightened(tmp_path):
    proto = shutil.copytree(QUICKSTART, tmp_path / "tools") / "resources.proto"

    def run(line):
        command, _, file = line.partition("#")[0].partition(">")
        done = toolcar(*shlex.split(command)[1:], cwd=tmp_path)
        if file:
            (tmp_path / file.strip()).write_text(done.stdout)
        return done.returncode

    lines = example("sh").splitlines()
    assert [run(line) for line in lines] == [0] * 4
    proto.write_text(proto.read_text().replace("lte: 365", "lte: 90"))
    assert [run(line) for line in lines if re.search("--check|--against", line)] == [1, 1]


def test_a_stray_key_is_answered_with_the_remedy_and_the_tool_to_call(client):
    # As SmolLM2-1.7B-Instruct wrote it.
    stray = '{"type": "string", "resource_key": "orders-db", "window_days": 30}'
    misspelt = '{"resource_key": "orders-db", "window_day": 30}'
    messages = client.run_turn("openai", completion(stray, misspelt)).messages
    first, second = (json.loads(message["content"])["error"] for message in messages)
    assert first["violations"] == [{"field": "type", "message": "is not a known field; remove it"}]
    assert first["next"] == "Call query_resource_summary again with corrected arguments."
    assert second["violations"][0]["message"].endswith("rename or remove it")


def test_arguments_in_the_frame_of_their_schema_are_taken_out(client):
    # As SmolLM2-1.7B-Instruct wrote it.
    framed = {"type": "object", "properties": {"resource_key": "search-index", "window_days": 7}}
    unsure = [
        framed | {"type": "weekly"},
        framed | {"window_days": 9},
        framed | {"properties": {"resource_key": {"type": "string"}}},
    ]
    taken, *refused = client.run_turn("openai", completion(framed, *unsure)).outcomes
    assert (taken.value["window_days"], [r.kind for r in taken.repairs]) == (7, ["wrapper_key"])
    assert not any(outcome.ok for outcome in refused)
