import json

from hypothesis import given, settings
from hypothesis import strategies as st

from harness import shared_data
from toolcar.guards.fingerprints import digest
from toolcar.guards.loops import HALF, is_loop

quick = settings(derandomize=True, deadline=None)
steps = st.lists(st.tuples(st.integers(0, 3), st.integers(0, 1)), max_size=24)


def half(value):
    return digest(repr(value).encode())[:HALF]


def loops(history, call):
    trail = b"".join(half(asked) + half(["result", result]) for asked, result in history)
    return is_loop(trail, half(call), 3)


@quick
@given(steps, st.lists(st.integers(0, 5), min_size=1, max_size=8), st.data())
def test_three_rounds_in_any_order_are_a_loop(before, cycle, data):
    rounds = [(call, "same") for _ in range(3) for call in data.draw(st.permutations(cycle))]
    assert all(loops(before + rounds, call) for call in cycle)
    assert not loops(before + rounds, "another call")


@quick
@given(steps, st.integers(0, 3))
def test_nothing_is_a_loop_just_after_something_new(history, call):
    assert not loops([*history, (0, "new")], call)


@quick
@given(st.lists(st.integers(0, 1), min_size=3, max_size=24))
def test_one_call_loops_only_if_its_last_three_results_are_equal(results):
    assert loops([(0, result) for result in results], 0) == (len(set(results[-3:])) == 1)


def test_recorded_conversations_have_no_call_refused_that_made_progress(on_bench):
    folder = shared_data("tau-bench")
    lines = (folder / "gpt-4o-airline.jsonl").read_text().splitlines()
    recorded, refused = [], []

    async def as_recorded(call):
        return json.dumps(recorded[-1]).encode()

    async def scenario(bench):
        for tool in json.loads((folder / "tools.json").read_text()):
            bench.add(as_recorded, tool["function"]["name"], tool["function"]["parameters"])
        for conversation in map(json.loads, lines):
            messages = conversation["messages"]
            for index, message in enumerate(messages):
                place = conversation["task_id"], conversation["trial"], index
                if message["role"] == "user":
                    run_id = str(place)
                for call in message.get("tool_calls") or ():
                    name, arguments = call["function"]["name"], call["function"]["arguments"]
                    recorded.append(messages[index + 1]["content"])
                    if (code := await bench.code(arguments, name, run_id=run_id)) != "OK":
                        refused.append((*place, name, code))

    on_bench(scenario)
    assert len(recorded) == 577
    assert refused == []
