"""A finished result is delivered, however badly its shortening goes."""

import asyncio
import json
import time
from types import SimpleNamespace

import pytest
from histories import shopping, write

from toolcar.context.assembly import LeanContext
from toolcar.context.settings import ContextSettings
from toolcar.context.trimming.pieces import TrimRequest
from toolcar.core.call import ANONYMOUS, Call
from toolcar.core.codes import ErrorCode
from toolcar.core.failure import Failure
from toolcar.core.settings import ToolSettings
from toolcar.state import memory
from toolcar.state.opening import open_state
from toolcar.state.settings import StateSettings

RESULT = json.dumps({"rows": ['"é🧠" \\'] * 5000}, ensure_ascii=False).encode()


async def never(*_):
    await asyncio.Event().wait()


async def crash(*_):
    raise Failure(ErrorCode.WORKER_CRASHED)


async def here(_, function, *arguments):
    return function(*arguments)


@pytest.mark.parametrize("offload", [never, crash])
@pytest.mark.parametrize("budget", [80, 300, 8000])
def test_a_result_that_cannot_be_shortened_in_time_is_cut(tmp_path, offload, budget):
    async def finished(_):
        return RESULT

    async def scenario():
        async with open_state(StateSettings(), tmp_path, serving=False) as state:
            await state.secret()
            call = Call("rows", "{}", deadline=time.monotonic() + 0.01)
            settings = ToolSettings("rows", max_result_tokens=budget)
            call.tool = SimpleNamespace(name="rows", settings=settings)
            (step,) = LeanContext(ContextSettings(), state, offload).steps
            return await step(call, finished), call.whole_result

    content, whole = asyncio.run(scenario())
    shown = json.loads(content)
    assert whole == RESULT and len(content) <= budget and shown["shortened"] and shown["handle"]
    assert RESULT.decode().startswith(shown.get("partial", "").partition("…")[0])


def test_reading_and_trimming_keep_a_handle_alive(tmp_path, monkeypatch):
    clock = SimpleNamespace(now=0)
    monkeypatch.setattr(memory, "time", SimpleNamespace(monotonic=lambda: clock.now))

    async def scenario():
        async with open_state(StateSettings(), tmp_path, serving=False) as state:
            context = LeanContext(ContextSettings(result_ttl=100), state, here)
            (tool,) = context.built_in_tools([])
            handle, outline = await context.store_document(ANONYMOUS, "A text.", "", 1e18)
            request = TrimRequest(
                "openai", json.dumps(write("openai", shopping(1))), system=outline.prompt
            )
            call = Call(tool.name, "", deadline=time.monotonic() + 60)
            call.tool, call.valid_arguments = tool, json.dumps({"handle": handle}).encode()
            for _ in range(2):
                clock.now += 90
                assert (await context.trim(ANONYMOUS, request, 1e18)).warnings == []
                clock.now += 90
                assert await tool.executor(call) == b'{"value":"A text."}'
            clock.now += 101
            with pytest.raises(Failure):
                await tool.executor(call)

    asyncio.run(scenario())
