import itertools
import json
import os
import random

import histories
import pytest
from histories import FORMATS, judge, order, shopping, untimed, write
from hypothesis import given, settings
from hypothesis import strategies as st

import harness
from toolcar.context import handles
from toolcar.context.trimming.pieces import TrimRequest
from toolcar.context.trimming.trimmer import trim
from toolcar.core.failure import Failure


def run(format, messages, max_tokens=0, keep=0, **options):
    trimmed = trim(TrimRequest(format, json.dumps(messages), max_tokens, keep, **options), b"key")
    return json.loads(trimmed.messages_json), trimmed


def size(format, messages):
    return run(format, messages, 2**31)[1].report()["tokens_before"]


said = st.builds(str.__mul__, st.text(min_size=1, max_size=20), st.sampled_from([1, 1, 30]))
results = st.one_of(
    said,
    st.builds(order, st.integers(0, 99), st.integers(0, 60)),
    st.sampled_from(["", "[" * 900, json.dumps(["\ud83d cut"] * 300), "NaN " * 400]),
)
steps = st.lists(st.lists(results, min_size=1, max_size=3), max_size=5)
conversations = st.builds(
    lambda earlier, last: [*earlier, last],
    st.lists(st.tuples(said, steps, said), max_size=7),
    st.tuples(said, steps, st.none() | said),
)


@pytest.mark.parametrize("format", FORMATS)
@settings(untimed, max_examples=100)
@given(conversations, st.floats(0, 1.1), st.integers(1, 3), st.booleans())
def test_any_history_stays_valid_at_any_budget(format, turns, share, keep, thinking):
    messages = write(format, turns, thinking=thinking)
    budget = int(size(format, messages) * share**2)
    kept, trimmed = run(format, messages, budget, keep)
    report, after = trimmed.report(), judge(format, kept)

    assert report["tokens_after"] == size(format, kept) <= report["tokens_before"]
    assert trimmed.fits == (not budget or report["tokens_after"] <= budget)
    assert trimmed.fits or "cannot fit" in trimmed.warnings[0]
    assert trimmed.dropped_turns <= max(len(turns) - keep, 0)
    assert run(format, messages, budget, keep)[1] == trimmed
    assert set(handles.find_all(trimmed.messages_json)) == set(trimmed.to_store)

    # Each result is shown, or stands behind its own handle or behind the note's.
    reachable = []
    for shown in after:
        has_handle = shown.startswith('{"shortened"')
        reachable.append(
            trimmed.to_store[json.loads(shown)["handle"]].decode() if has_handle else shown
        )
    for note in handles.find_all(json.dumps(kept[0])):
        reachable += [each.get("result") for each in json.loads(trimmed.to_store[note])]
    assert sorted(filter(None, reachable)) == sorted(filter(None, judge(format, messages)))
    for asked, _, answer in turns[trimmed.dropped_turns :]:
        assert all(json.dumps(text) in json.dumps(kept) for text in (asked, answer) if text)
    if not trimmed.fits:
        needed = int(trimmed.warnings[0].split("It needs ")[1].split(":")[0])
        assert run(format, messages, needed, keep)[1].fits
    if format in ("anthropic", "bedrock"):
        assert kept == messages or "c2ln" not in trimmed.messages_json
    elif format == "gemini" and thinking:
        firsts = [message["parts"][0] for message in kept]
        assert all("thoughtSignature" in part for part in firsts if "functionCall" in part)
    last = write(
        format, turns[-keep:], thinking=thinking and format not in ("anthropic", "bedrock")
    )
    if kept != messages and (not budget or size(format, last) + 40 <= budget):
        assert kept[-len(last) :] == last


@pytest.mark.parametrize("format", FORMATS)
def test_results_give_way_before_turns_do(format):
    messages = write(format, shopping(10))
    whole = size(format, messages)
    assert run(format, messages, whole)[0] == messages

    kept, trimmed = run(format, messages, whole * 2 // 3)
    assert (len(kept), trimmed.dropped_turns) == (len(messages), 0)
    assert "order_id: ORD-00000" in judge(format, kept)[0]

    kept, trimmed = run(format, messages, whole // 3)
    assert trimmed.fits and trimmed.dropped_turns
    assert f"ORD-{trimmed.dropped_turns - 1:05}" in json.dumps(kept[0])


def test_no_turn_is_dropped_while_digests_are_enough():
    messages = write("openai", shopping(12))
    _, digested = run("openai", messages)
    assert digested.digested_results == 10
    enough = digested.report()["tokens_after"]
    assert run("openai", messages, enough)[1].dropped_turns == 0
    assert run("openai", messages, enough - 1)[1].dropped_turns > 0


@pytest.mark.parametrize("format", FORMATS)
def test_a_long_turn_loses_its_oldest_steps_and_keeps_its_task(format):
    task = "Fix the bug, and never touch the tests."
    messages = write(format, [(task, [[order(n)] for n in range(400)], None)], thinking=True)
    kept, trimmed = run(format, messages, 6000)
    results = judge(format, kept)
    assert trimmed.fits and not trimmed.dropped_turns and kept[2] == messages[0]
    assert results[-3:] == [order(397), order(398), order(399)]
    assert f"{400 - len(results)} of their earlier tool step" in trimmed.warnings[-1]
    assert f"ORD-{399 - len(results):05}" in json.dumps(kept[0])


def test_steps_come_back_once_the_last_turns_fit_again():
    turns = [("word " * 1380, [], "Noted."), *shopping(1, steps=4)]
    assert len(judge("openai", run("openai", write("openai", turns), 1500)[0])) < 4
    kept, trimmed = run("openai", write("openai", [*turns, ("Thanks.", [], None)]), 1500)
    assert trimmed.fits and judge("openai", kept) == [order(n) for n in range(4)]


def test_a_step_that_others_depend_on_stays():
    messages = write("anthropic", shopping(1, steps=200))
    thought = {"type": "thinking", "thinking": "A plan.", "signature": "c2ln"}
    messages[1]["content"].insert(0, thought)
    messages[10]["content"].append({"type": "text", "text": "Stop using sudo."})
    # The provider's own tool ends a step after it began, and that step has the user's words.
    messages[7]["content"].insert(0, {"type": "server_tool_use", "id": "srv", "name": "search"})
    messages[9]["content"].insert(0, {"type": "web_search_tool_result", "tool_use_id": "srv"})
    kept, trimmed = run("anthropic", messages, 3000, keep_last_thinking=True)
    assert trimmed.fits and len(kept) < 100
    assert [kept[3], kept[5], kept[7]] == [messages[1], messages[7], messages[9]]
    assert kept[8]["content"][-1]["text"] == "Stop using sudo."


@pytest.mark.parametrize(
    ("turns", "budget"),
    [(shopping(100), 10_000), (shopping(1, steps=100), 10_000), (shopping(1, steps=150), 6000)],
    ids=["chat", "one task", "one task that loses steps"],
)
def test_the_prefix_changes_rarely_as_a_conversation_grows(turns, budget):
    messages = write("openai", turns)
    asked_at = [at for at, message in enumerate(messages) if message["role"] == "assistant"]
    outputs = [run("openai", messages[:at], budget) for at in asked_at]
    assert all(trimmed.fits for _, trimmed in outputs)
    pairs = itertools.pairwise(kept for kept, _ in outputs)
    assert sum(new[: len(old)] != old for old, new in pairs) < len(asked_at) / 5


def test_system_messages_stay_and_a_long_one_is_warned_of():
    first = {"role": "system", "content": "Follow the policy. " * 300}
    later = {"role": "developer", "content": "Answer in French."}
    messages = [first, *write("openai", shopping(2)), later, *write("openai", shopping(10))]
    kept, trimmed = run("openai", messages, 2300)
    assert kept[:2] == [first, later] and trimmed.fits and trimmed.dropped_turns > 2
    assert trimmed.parts_after["system"] == trimmed.parts_before["system"] > 800
    assert "system prompt takes" in trimmed.warnings[0]


def test_an_unfit_history_names_the_budget_that_would_do():
    messages = write("anthropic", shopping(6))
    _, trimmed = run("anthropic", messages, 120, system="Be brief. " * 30)
    assert not trimmed.fits
    needed = int(trimmed.warnings[0].split("It needs ")[1].split(":")[0])
    assert run("anthropic", messages, needed, system="Be brief. " * 30)[1].fits


def test_a_huge_new_result_is_shown_in_part_and_costs_no_turn():
    messages = write("openai", [*shopping(3), ("And the big one?", [[order(7, 900)]], None)])
    kept, trimmed = run("openai", messages, 3000)
    shown = json.loads(kept[-1]["content"])
    assert trimmed.fits and not trimmed.dropped_turns
    assert shown["partial"]["lines"][:20] == json.loads(order(7, 900))["lines"][:20]


def test_the_note_keeps_the_users_words_and_a_documents_handle():
    handle = "d_" + "7" * 24
    turns = [(f"Never ship by air. The policy is {handle}.", [], "Noted."), *shopping(40)]
    note = json.loads(run("openai", write("openai", turns), 2500)[0][0]["content"])
    assert note["user_said"][0].startswith("Never ship by air.")
    assert handle in note["values"]


@pytest.mark.parametrize("format", ["anthropic", "bedrock"])
def test_the_last_turns_thinking_can_be_kept(format):
    messages = write(format, [*shopping(6), ("More?", [[order(1)]], None)], thinking=True)
    assert "keep_last_thinking" in run(format, messages, 1500)[1].warnings[0]
    kept, trimmed = run(format, messages, 1500, keep_last_thinking=True)
    assert kept[-3:] == messages[-3:] and trimmed.messages_json.count("c2ln") == 1


def test_pictures_cache_marks_and_exact_numbers_pass_through():
    messages = write("anthropic", shopping(4))
    picture = {"type": "image", "source": {"type": "base64", "data": "A" * 400_000}}
    mark = {"cache_control": {"type": "ephemeral"}}
    messages[2]["content"][0]["content"] = [{"type": "text", "text": order(0), **mark}, picture]
    number = "123456789012345678901234567890.10"
    text = json.dumps(messages).replace('"input": {}', f'"input": {{"n": {number}}}')
    trimmed = trim(TrimRequest("anthropic", text), b"key")
    digest, same = json.loads(trimmed.messages_json)[2]["content"][0]["content"]
    assert same == picture and digest.items() >= mark.items() and "handle" in digest["text"]
    assert trimmed.messages_json.count(number) == 4
    assert trimmed.report()["tokens_before"] < 3000


@pytest.mark.parametrize("format", FORMATS)
def test_a_history_that_is_broken_already_is_refused(format):
    messages = write(format, shopping(2))
    for missing, problem in (1, "result without its call"), (2, "call without its result"):
        with pytest.raises(Failure) as refused:
            run(format, messages[:missing] + messages[missing + 1 :], 100)
        assert problem in refused.value.message
    assert "no results yet" in run(format, messages[:2], 100)[1].warnings[0]


@pytest.mark.parametrize(("written", "named"), list(itertools.permutations(histories.FORMATS, 2)))
def test_another_providers_history_is_refused(written, named):
    with pytest.raises(Failure) as refused:
        run(named, write(written, shopping(2)), 100)
    assert "format" in refused.value.message


@pytest.mark.parametrize("turns", [shopping(9), shopping(1, steps=30)], ids=["turns", "steps"])
def test_the_answer_to_an_earlier_response_stays_first(turns):
    answer = {"type": "function_call_output", "call_id": "earlier", "output": "Done."}
    kept, trimmed = run("openai-responses", [answer, *write("openai-responses", turns)], 1200)
    assert trimmed.fits and "removed" in kept[1]["content"]
    assert kept[0] == answer


MARKER = "marker-4711"
KEYS = """role type content text parts tool_calls function toolUse toolResult functionCall json id
functionResponse response reasoningContent reasoningText output signature function_call call_id
tool_use_id cachePoint image redactedContent""".split()  # noqa: SIM905
LEAVES = """user assistant system tool tool_use tool_result thinking redacted_thinking compaction
function_call function_call_output""".split()  # noqa: SIM905


def junk(chance, depth=2):
    if not depth or chance.random() < 0.5:
        return chance.choice([*LEAVES, *[MARKER, "", 1, 1e300, True, None] * 2])
    items = [junk(chance, depth - 1) for _ in range(chance.randrange(3))]
    return chance.choice([items, {chance.choice([*KEYS, MARKER]): item for item in items}])


def damaged(format, chance):
    turns = shopping(chance.randint(1, 4), chance.randint(1, 3))
    messages = json.loads(json.dumps(write(format, turns, thinking=chance.random() < 0.5)))
    holders = [messages]
    for holder in holders:
        members = holder.values() if isinstance(holder, dict) else holder
        holders += [each for each in members if each and isinstance(each, dict | list)]
    for holder in chance.choices(holders, k=chance.randint(1, 3)):
        value = chance.choice([junk(chance), json.loads(json.dumps(chance.choice(holders[1:])))])
        if isinstance(holder, list):
            at = chance.randrange(len(holder) + 1)
            holder[at : at + chance.randrange(2)] = [value] * chance.randrange(2)
        else:
            holder[chance.choice(chance.choice([list(holder), KEYS]))] = value
    return messages


@pytest.mark.parametrize("format", FORMATS)
def test_a_damaged_history_is_trimmed_or_refused_and_never_quoted(format):
    for seed in range(int(os.environ.get("FUZZ_ROUNDS", "150"))):
        chance = random.Random(seed)
        messages, budget = damaged(format, chance), chance.choice([0, 1, 150, 400, 1000])
        try:
            kept, trimmed = run(format, messages, budget, chance.randint(1, 2))
        except Failure as failure:
            assert failure.message.startswith("Message ") and MARKER not in failure.message, seed
            continue
        assert MARKER not in json.dumps(trimmed.report()), seed
        # What was a valid history still is one.
        assert trimmed.report()["tokens_after"] == size(format, kept), seed


def test_recorded_requests_of_each_provider_can_be_trimmed():
    for path in sorted(harness.shared_data("provider-wire").glob("*/request-*.json")):
        body, format = json.loads(path.read_text()), path.parent.name.removesuffix("-chat")
        messages = body.get("messages") or body.get("contents") or body["input"]
        assert run(format, messages, 100_000)[0] == messages
        repeated = [
            message for message in messages if message.get("role") not in ("system", "developer")
        ] * 60
        kept, trimmed = run(format, repeated, size(format, messages) * 4)
        assert trimmed.fits and trimmed.dropped_turns
        assert size(format, kept) == trimmed.report()["tokens_after"]
