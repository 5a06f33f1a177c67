"""Writes one conversation in each provider's form, and judges a history as that provider would.

A conversation is a list of turns. A turn is the user's text, a list of steps and the model's
answer. A step is the results of the calls that the model made side by side.
"""

import json

from hypothesis import HealthCheck, settings

# For property tests, which a loaded machine must not fail.
untimed = settings(
    derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)

FORMATS = "openai", "openai-responses", "anthropic", "gemini", "bedrock"


def order(number, items=12):
    lines = [
        {"sku": f"SKU-{number}-{n}", "price": 10 + n, "note": "Ships from the main warehouse soon."}
        for n in range(items)
    ]
    return json.dumps({"order_id": f"ORD-{number:05}", "lines": lines})


def shopping(turns, steps=1):
    return [
        (
            f"Please look at order {n}.",
            [[order(n * steps + s)] for s in range(steps)],
            "All is well.",
        )
        for n in range(turns)
    ]


def write(format, turns, *, thinking=False):
    """Call ids repeat from step to step, and blocks carry a field that no provider has."""
    messages = []
    for asked, steps, answer in turns:
        messages.append(_say(format, "user", asked))
        for results in steps:
            messages += _step(format, {f"c{n}": text for n, text in enumerate(results)}, thinking)
        if answer:
            messages.append(_say(format, "assistant", answer))
    return messages


def _say(format, role, text):
    if format == "gemini":
        return {"role": role.replace("assistant", "model"), "parts": [{"text": text}]}
    return {"role": role, "content": [{"text": text}] if format == "bedrock" else text}


def _step(format, results, thinking):
    ours, ids, pairs = {"x_ours": 1}, list(results), results.items()
    match format:
        case "openai":
            function = {"name": "look", "arguments": "{}"}
            calls = [{"id": id, "type": "function", "function": function} for id in ids]
            answers = [
                {"role": "tool", "tool_call_id": id, "content": t, **ours} for id, t in pairs
            ]
            return [{"role": "assistant", "content": None, "tool_calls": calls}, *answers]
        case "openai-responses":
            thought = {
                "type": "reasoning",
                "id": "rs",
                "summary": [],
                "encrypted_content": "e" * 300,
            }
            call = {"type": "function_call", "name": "look", "arguments": "{}"}
            output = {"type": "function_call_output", **ours}
            calls = [thought] * thinking + [call | {"call_id": id} for id in ids]
            return calls + [output | {"call_id": id, "output": text} for id, text in pairs]
        case "anthropic":
            thought = {"type": "thinking", "thinking": "Let me look.", "signature": "c2ln"}
            calls = [{"type": "tool_use", "id": id, "name": "look", "input": {}} for id in ids]
            answers = [
                {"type": "tool_result", "tool_use_id": id, "content": text, **ours}
                for id, text in pairs
            ]
        case "bedrock":
            thought = {"reasoningContent": {"reasoningText": {"text": "Hm.", "signature": "c2ln"}}}
            calls = [{"toolUse": {"toolUseId": id, "name": "look", "input": {}}} for id in ids]
            answers = [
                {"toolResult": {"toolUseId": id, "content": [{"text": text}], **ours}}
                for id, text in pairs
            ]
        case "gemini":
            calls = [{"functionCall": {"name": "look", "args": {}}} for _ in ids]
            calls[0] |= {"thoughtSignature": "c2ln"} if thinking else {}
            answers = [
                {"functionResponse": {"name": "look", "response": {"output": text}, **ours}}
                for _, text in pairs
            ]
            return [{"role": "model", "parts": calls}, {"role": "user", "parts": answers}]
    said = [thought] * thinking + calls
    return [{"role": "assistant", "content": said}, {"role": "user", "content": answers}]


def judge(format, messages):
    """Assert the rules on pairing and order. Return the texts of the results."""
    if format.startswith("openai"):
        return _judge_openai(messages)
    waiting, results = [], []
    for at, message in enumerate(messages):
        assert (message["role"] == "user") == (at % 2 == 0), "roles alternate, from the user"
        blocks = message.get("content") or message["parts"]
        blocks = [{"text": blocks}] if isinstance(blocks, str) else blocks
        assert all(block.get("text", "x") for block in blocks)
        calls, answers = [], []
        for block in blocks:
            inner = next((block[key] for key in _WRAPPERS if key in block), block)
            id = inner.get("id") or inner.get("tool_use_id") or inner.get("toolUseId")
            if "input" in inner or "args" in inner:
                calls.append(id)
            elif "x_ours" in inner:
                answers.append(id)
                content = inner["response"]["output"] if format == "gemini" else inner["content"]
                results.append(content[0]["text"] if format == "bedrock" else content)
        assert answers == waiting
        waiting = calls
    assert not waiting
    return results


_WRAPPERS = "toolUse", "toolResult", "functionCall", "functionResponse"


def _judge_openai(messages):
    waiting, results = [], []
    for message, following in zip(messages, [*messages[1:], {}], strict=True):
        kind = message.get("type") or message["role"]
        if kind in ("tool", "function_call_output"):
            assert message["x_ours"]
            assert waiting.pop(0) == (message.get("tool_call_id") or message["call_id"])
            results.append(message["content" if kind == "tool" else "output"])
        elif kind == "function_call":
            waiting.append(message["call_id"])
        else:
            assert not waiting
            assert kind != "reasoning" or following["type"] == "function_call"
            waiting = [call["id"] for call in message.get("tool_calls", ())]
    assert not waiting
    return results
