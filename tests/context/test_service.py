"""TrimContext, StoreDocument, tool search and `toolcar trim`, as their users meet them."""

import asyncio
import json
import os
import re
import shlex

import grpc
import pytest
from histories import FORMATS, judge, order, shopping, write

from harness import ROOT, Sidecar, toolcar, write_folder
from toolcar_client import AsyncClient, RequestRefused


@pytest.mark.parametrize("format", FORMATS)
def test_what_a_trim_leaves_out_can_be_read(shop, format):
    messages = write(format, shopping(30))
    trimmed = shop.client.trim_context(format, messages, max_tokens=4000, system="Be brief.")
    assert trimmed.fits and trimmed.dropped_turns and trimmed.digested_results
    assert sum(trimmed.parts_after) == trimmed.tokens_after <= 4000 < trimmed.tokens_before
    assert trimmed.parts_after.system == 3
    assert trimmed == shop.client.trim_context(
        format, messages, max_tokens=4000, system="Be brief."
    )

    digest = json.loads(judge(format, trimmed.messages)[0])
    page = shop.call("read_result", {"handle": digest["handle"]}).value
    assert page["value"] == json.loads(order(trimmed.dropped_turns))
    note = re.search(r"r_\d+", trimmed.messages_json)[0]
    found = shop.call("read_result", {"handle": note, "query": "SKU-1-7"}).value
    assert "SKU-1-7" in json.dumps(found["matches"][0])


def test_bytes_come_back_as_bytes(shop):
    picture = {"image": {"format": "png", "source": {"bytes": b"\x89PNG"}}}
    messages = write("bedrock", shopping(4))
    messages[0]["content"].append(picture)
    trimmed = shop.client.trim_context("bedrock", messages)
    assert trimmed.digested_results == 2 and trimmed.messages[0] == messages[0]


@pytest.mark.parametrize(
    ("format", "text", "problem"),
    [
        ("mcp", "[]", "must be one of"),
        ("openai", '[{"role": "secret', "not valid JSON"),
        ("openai", '{"secret": 1}', "JSON array"),
        ("openai", '[{"role": "secret"}]', "Message 0 needs a `role`"),
        ("openai", "[" * 100_000, "not valid JSON"),
        ("openai", " " * (32 * 2**20 + 1), "--max-context-bytes"),
    ],
    ids=range(6),
)
def test_a_bad_request_is_refused_without_quoting_it(shop, format, text, problem):
    with pytest.raises(RequestRefused, match=problem) as refused:
        shop.client.trim_context(format, text)
    assert "secret" not in str(refused.value)


@pytest.mark.parametrize("method", ["TrimContext", "StoreDocument"])
def test_text_that_is_not_utf_8_is_refused(shop, method):
    with grpc.insecure_channel(shop.address) as channel, pytest.raises(grpc.RpcError) as refused:
        channel.unary_unary(f"/toolcar.v1.ContextService/{method}")(b"\x0a\x01\xff")
    assert refused.value.code().name == "INVALID_ARGUMENT" and "UTF-8" in refused.value.details()


def test_calls_are_answered_while_a_long_history_is_trimmed(shop):
    async def scenario():
        async with AsyncClient(shop.address) as client:
            history = json.dumps(write("openai", shopping(5000)))
            trimming = asyncio.create_task(client.trim_context("openai", history, max_tokens=9000))
            answered = 0
            while not trimming.done():
                answered += (await client.call("get_account")).ok
            return answered, await trimming

    answered, trimmed = asyncio.run(scenario())
    assert trimmed.fits and trimmed.tokens_before > 1_500_000 and answered > 5


def test_a_document_is_searched_and_read_in_order(shop):
    text = "\ufeff# 规则\r\n" + "员工每天按时上班。" * 2000 + "保险柜的密码是七四二九。" + "0" * 9
    document = shop.client.store_document(text, title="Rules")
    assert document == shop.client.store_document(text, title="Rules")
    assert document.handle in document.prompt and document.outline.startswith("0: 规则")
    found = shop.call("read_result", {"handle": document.handle, "query": "密码"}).value
    assert "七四二九" in found["matches"][0]["text"]
    read, page = "", {"next_offset": 0}
    while "next_offset" in page:
        page = shop.call("read_result", {"handle": document.handle, "offset": len(read)}).value
        read += page["value"]
    assert read == text


@pytest.mark.parametrize(
    ("query", "limit", "names"),
    [
        ("Is it raining in Oslo?", None, ["weather_forecast", "read_result"]),
        ("明天天气怎么样", None, ["weather_forecast", "read_result"]),
        ("list the product catalogue for my account", 1, ["list_products", "read_result"]),
        ("getAccount", None, ["get_account", "read_result"]),
        ("xylophone", None, ["read_result"]),
        (" ", 1, ["get_account", "read_result"]),
    ],
)
def test_a_search_lists_what_fits_and_the_built_in_tool(shop, query, limit, names):
    listing = shop.client.list_tools("anthropic", query=query, limit=limit)
    assert [tool.name for tool in listing.tools] == names
    assert [definition["name"] for definition in listing.definitions] == names


def test_a_search_shows_only_tools_that_the_caller_may_use(tmp_path):
    handlers = """
        from toolcar import tool

        @tool(scopes=["admin"])
        def refund() -> int: ...

        @tool
        def explain_the_refund_policy() -> int: ...
    """
    with Sidecar(write_folder(tmp_path, {"handlers.py": handlers})) as sidecar:
        found = sidecar.client.list_tools(query="refund", limit=1).tools
    assert [tool.name for tool in found] == ["explain_the_refund_policy", "read_result"]


def test_an_export_is_what_the_sidecar_lists(shop, shop_folder):
    exported = json.loads(toolcar("export", shop_folder, "--format", "openai").stdout)
    assert exported == shop.client.list_tools("openai").definitions
    assert "read_result" in [each["function"]["name"] for each in exported]


def test_the_command_keeps_a_request_body_and_gives_no_dead_handles(tmp_path):
    body = {"model": "模型", "system": [{"type": "text", "text": "Be brief."}]}
    text = json.dumps(body | {"messages": write("anthropic", shopping(8))}, indent=1)
    (file := tmp_path / "body.json").write_bytes(("\ufeff" + text.replace("\n", "\r\n")).encode())
    ascii_only = os.environ | {"PYTHONIOENCODING": "ascii"}
    done = toolcar("trim", file, "--format", "Anthropic", "--max-tokens", 1500, env=ascii_only)
    printed = json.loads(done.stdout)
    assert done.returncode == 0 and printed.items() >= body.items()
    assert judge("anthropic", printed["messages"]) and "handle" not in done.stdout
    assert re.search(r"system +3 +3", done.stderr) and "--address" in done.stderr


def test_the_command_fails_if_the_history_cannot_fit_or_be_read():
    history = json.dumps(write("openai", shopping(3)))
    done = toolcar("trim", "-", "--max-tokens", 10, "--json", input=history)
    assert done.returncode == 1 and "cannot fit" in json.loads(done.stdout)["warnings"][0]
    done = toolcar("trim", "-", input=history[:-5])
    assert done.returncode == 1 and "line 1" in done.stderr and "Traceback" not in done.stderr


def test_the_examples_in_the_manual_run(shop, tmp_path):
    page = (ROOT / "docs" / "context.md").read_text().replace("127.0.0.1:50051", shop.address)
    names = {"history": write("openai", shopping(40))}
    for block in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(block, names)
    names["client"].close()
    (tmp_path / "history.json").write_text(json.dumps(names["history"]))
    _, command = re.findall(r"^toolcar (trim .*)", page, re.MULTILINE)
    report = json.loads(toolcar(*shlex.split(command), cwd=tmp_path).stdout)
    assert report["messages"] == names["trimmed"].messages


@pytest.mark.parametrize("budget", [0, -5])
def test_no_room_does_not_pass_for_no_budget(shop, budget):
    with pytest.raises(ValueError, match="max_tokens must be at least 1"):
        shop.client.trim_context("openai", [], max_tokens=budget)


def test_the_command_needs_no_budget(shop):
    history = json.dumps(write("openai", shopping(4)))
    done = toolcar("trim", "-", "--address", shop.address, "--json", input=history)
    assert json.loads(done.stdout)["digested_results"] == 2
