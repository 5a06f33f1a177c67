"""A finished result is delivered, however badly its shortening goes."""

import asyncio
import json
import time
from types import SimpleNamespace

import pytest

from toolcar.context.assembly import LeanContext
from toolcar.context.settings import ContextSettings
from toolcar.core.call import ANONYMOUS, Call
from toolcar.core.codes import ErrorCode
from toolcar.core.failure import Failure
from toolcar.core.settings import ToolSettings
from toolcar.state import memory
from toolcar.state.opening import open_state
from toolcar.state.settings import StateSettings
from toolcar.v1 import context_pb2 as api

ROW = '"é🧠" \\'


async def never(*_):
    await asyncio.Event().wait()


async def crash(*_):
    raise Failure(ErrorCode.WORKER_CRASHED)


async def here(_, function, *arguments):
    return function(*arguments)


@pytest.mark.parametrize("offload", [never, crash])
@pytest.mark.parametrize("budget", [80, 500, 8000])
@pytest.mark.parametrize("rows", [5000, 50_000])
def test_a_result_that_cannot_be_counted_in_time_is_held_to_bytes(tmp_path, offload, budget, rows):
    result = json.dumps({"rows": [ROW] * rows, "total": rows}, ensure_ascii=False).encode()

    async def finished(_):
        return result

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
    assert whole == result and len(content) <= budget and shown["shortened"] and shown["handle"]
    if budget > 80 and rows == 5000:
        *first, mark = shown["partial"]["rows"]
        assert shown["partial"]["total"] == rows and set(first) == {ROW} and "more items" in mark
    else:
        assert result.decode().startswith(shown.get("partial", "").partition("…")[0])


def test_reading_and_trimming_keep_a_handle_alive(tmp_path, monkeypatch):
    clock = SimpleNamespace(now=0)
    monkeypatch.setattr(memory, "time", SimpleNamespace(monotonic=lambda: clock.now))

    async def scenario():
        async with open_state(StateSettings(), tmp_path, serving=False) as state:
            context = LeanContext(ContextSettings(result_ttl=100), state, here)
            (tool,) = context.built_in_tools([])
            document = api.StoreDocumentRequest(text="A text.").SerializeToString()
            stored = api.StoreDocumentResponse.FromString(
                await context.store_document(ANONYMOUS, document, 1e18)
            )
            handle = stored.handle
            request = api.TrimContextRequest(
                format="openai", messages_json="[]", system=stored.prompt
            ).SerializeToString()
            call = Call(tool.name, "", deadline=time.monotonic() + 60)
            call.tool, call.valid_arguments = tool, json.dumps({"handle": handle}).encode()
            for _ in range(2):
                clock.now += 90
                response = await context.trim(ANONYMOUS, request, 1e18)
                assert not api.TrimContextResponse.FromString(response).warnings
                clock.now += 90
                assert await tool.executor(call) == b'{"value":"A text."}'
            clock.now += 101
            with pytest.raises(Failure):
                await tool.executor(call)

    asyncio.run(scenario())
