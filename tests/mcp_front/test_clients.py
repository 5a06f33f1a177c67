"""The official clients, which check each result against the tool's output schema."""

import asyncio
import json
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from mcp import Client, StdioServerParameters

from harness import QUICKSTART, ROOT, TOOLCAR, Sidecar, eventually, is_running, program

MANUAL = (ROOT / "docs" / "mcp.md").read_text()
TYPESCRIPT = Path(__file__).parent / "typescript"
MODES = ["2026-07-28", "legacy"]
ORDER = {"id": str(2**60), "note": None, "placed": "2026-01-02T00:00:00", "currency": "EUR"}


def over_stdio(folder, state, *flags):
    """As the manual sets an assistant up."""
    server = json.loads(re.search(r"```json\n(.*?)```", MANUAL, re.S)[1])["mcpServers"]["toolcar"]
    words = [word.replace("/path/to/tools", str(folder)) for word in server["args"]]
    return StdioServerParameters(
        command=TOOLCAR[0], args=[*TOOLCAR[1:], *words, *flags], env={"XDG_STATE_HOME": str(state)}
    )


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("transport", ["http", "stdio"])
def test_the_python_client_lists_calls_and_cancels(url, tools, tmp_path, transport, mode):
    async def session():
        server = url if transport == "http" else over_stdio(tools, tmp_path)
        async with Client(server, mode=mode) as client:
            listed = {tool.name: tool for tool in (await client.list_tools()).tools}
            assert "purge" not in listed
            assert listed["add"].description == "Adds two numbers."
            assert listed["add"].annotations.read_only_hint
            assert listed["order"].annotations.idempotent_hint
            assert listed["echo"].annotations is None

            total = await client.call_tool("add", {"a": 2**53, "b": "1"})
            assert total.structured_content == {"result": str(2**53 + 1)}
            assert [repair["field"] for repair in total.meta["toolcar-repairs"]] == ["b"]
            order = await client.call_tool("order")
            assert order.structured_content == json.loads(order.content[0].text) == ORDER
            assert (await client.call_tool("nothing")).structured_content == {"result": None}
            text = '数据 "🙂"\n\u2028\\'
            echoed = await client.call_tool("echo", {"text": text})
            assert echoed.structured_content == {"result": text}
            rows = await client.call_tool("rows")
            assert rows.structured_content == {"shortened_result": json.loads(rows.content[0].text)}
            handle = rows.structured_content["shortened_result"]["handle"]
            assert not (await client.call_tool("read_result", {"handle": handle})).is_error

            failed = await client.call_tool("fail", {"text": "marker"})
            assert failed.is_error and "marker" not in failed.model_dump_json()
            assert failed.meta["toolcar-error"]["code"] == "EXECUTION_FAILED"
            unknown = await client.call_tool("ordr")
            assert json.loads(unknown.content[0].text)["error"]["suggestions"] == ["order"]

            waiting = asyncio.create_task(client.call_tool("wait", {"folder": str(tmp_path)}))
            await asyncio.to_thread(eventually, (tmp_path / "started").exists)
            worker = psutil.Process(int((tmp_path / "pid").read_text()))
            waiting.cancel()
            await asyncio.to_thread(eventually, lambda: not is_running(worker))

    asyncio.run(session())


@pytest.fixture(scope="module")
def node():
    """The program, with the client installed."""
    if not (TYPESCRIPT / "node_modules" / ".package-lock.json").exists():  # npm writes it last
        command = [program("npm"), "ci", "--no-audit", "--no-fund"]
        subprocess.run(command, cwd=TYPESCRIPT, check=True)
    return program("node")


@pytest.mark.parametrize(
    ("transport", "mode"), [("http", "auto"), ("http", "legacy"), ("stdio", "legacy")]
)
def test_the_typescript_client_lists_calls_and_cancels(node, url, tools, tmp_path, transport, mode):
    server = url if transport == "http" else over_stdio(tools, tmp_path).model_dump_json()
    command = [node, TYPESCRIPT / "session.mjs", server, mode, tmp_path]
    seen = json.loads(subprocess.check_output(command, timeout=100))
    assert seen["version"] == ("2026-07-28" if mode == "auto" else "2025-11-25")
    assert {"add", "order", "rows"} <= set(seen["names"])
    assert seen["add"]["structuredContent"] == {"result": 3}
    assert seen["order"]["structuredContent"] == ORDER
    assert seen["counts"]["structuredContent"] == {"A": 1}
    assert list(seen["rows"]["structuredContent"]) == ["shortened_result"]
    assert seen["invalid"]["isError"]
    assert seen["stopped"]


def test_the_manuals_example_runs():
    with Sidecar(QUICKSTART, "--mcp-listen", "127.0.0.1:0") as sidecar:
        example = re.search(r"```python\n(.*?)```", MANUAL, re.S)[1]
        example = example.replace("127.0.0.1:8000", sidecar.ready["mcp"])
        assert subprocess.check_output([sys.executable, "-c", example], text=True) == "30\n"


NEW_TOOL = "from toolcar import tool\n\n@tool\ndef fresh() -> int:\n    return 1\n"


def test_a_subscriber_hears_of_a_reload_and_does_not_hold_up_the_end(tools, tmp_path):
    folder = shutil.copytree(tools, tmp_path / "tools")

    async def session(sidecar):
        async with (
            Client(f"http://{sidecar.ready['mcp']}/mcp") as client,
            client.listen(tools_list_changed=True) as changes,
        ):
            (folder / "more.py").write_text(NEW_TOOL)
            sidecar.process.send_signal(signal.SIGHUP)
            await anext(aiter(changes))
            assert "fresh" in [tool.name for tool in (await client.list_tools()).tools]
            assert await asyncio.to_thread(sidecar.stop) == 0

    with Sidecar(folder, "--mcp-listen", "127.0.0.1:0") as sidecar:
        asyncio.run(session(sidecar))


def test_an_earlier_client_on_stdio_hears_of_a_reload(tools, tmp_path):
    folder = shutil.copytree(tools, tmp_path / "tools")

    async def session():
        heard = asyncio.Queue()
        server = over_stdio(folder, tmp_path, "--reload")
        async with Client(server, mode="legacy", message_handler=heard.put) as client:
            await client.list_tools()
            (folder / "more.py").write_text(NEW_TOOL)
            assert (await heard.get()).method == "notifications/tools/list_changed"
            assert (await client.call_tool("fresh")).structured_content == {"result": 1}

    asyncio.run(session())
