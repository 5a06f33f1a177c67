"""What one caller sends neither holds up another's call nor stays in memory."""

import asyncio
import gc
import json
import sys

import pytest

from toolcar.core.call import Call


async def answer(call):
    return b"1"


@pytest.mark.parametrize(
    "heavy", [json.dumps({"text": "x" * 4000}), "{'repaired': 1}", "["], ids=range(3)
)
def test_a_call_does_not_wait_for_a_whole_batch_of_hard_ones(on_bench, heavy):
    async def scenario(bench):
        bench.add(answer)
        ended = []
        bystander = Call("tool", json.dumps({"text": "x" * 300}))
        for call in [*(Call("tool", heavy, batch_id="b") for _ in range(128)), bystander]:
            bench.pipeline.submit(call, lambda _, call=call: ended.append(call))
        await bench.pipeline.settle()
        assert ended.index(bystander) < 16

    on_bench(scenario)


def test_a_failed_call_is_freed_without_the_garbage_collector(on_bench):
    async def scenario(bench):
        bench.add(answer)
        arguments = "[" * 2000
        unused = sys.getrefcount(arguments)
        gc.disable()
        try:
            assert await bench.code(arguments) != "OK"
            await asyncio.sleep(0.01)
            assert sys.getrefcount(arguments) == unused
        finally:
            gc.enable()

    on_bench(scenario)
