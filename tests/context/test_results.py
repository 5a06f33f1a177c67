"""Result budgets and `read_result`, through real sidecars."""

import contextlib
import json
import time

import grpc
import psutil
import pytest
from histories import shopping, write

from harness import Sidecar, eventually, toolcar, write_folder
from toolcar.core import tokens
from toolcar_client import Client, RequestRefused
from valkey import Valkey


def shortened(client, count=400):
    outcome = client.call("list_products", {"count": count})
    assert len(outcome.value["products"]) == count
    return json.loads(outcome.content)


def test_a_response_of_500_fields_comes_out_as_its_three(shop):
    assert shop.call("get_account").content == '{"id":"a1","plan":"pro","active":true}'


def test_a_result_within_its_tokens_is_untouched_whatever_its_bytes(shop):
    outcome = shop.call("list_products", {"count": 25})
    assert len(outcome.content) > 500 and json.loads(outcome.content) == outcome.value


def test_a_long_result_is_shortened_and_can_be_paged_to_its_end(shop):
    outcome = shop.call("list_products", {"count": 900})
    shown = json.loads(outcome.content)
    assert 400 < tokens.count(outcome.content) <= 500
    assert shown["partial"]["total"] == 900
    *products, mark = shown["partial"]["products"]
    assert f"from offset {len(products)}" in mark
    page = {"next_offset": len(products)}
    while "next_offset" in page:
        where = {"handle": shown["handle"], "path": "products", "offset": page["next_offset"]}
        page = shop.call("read_result", where).value
        products += page["value"]
    assert products == outcome.value["products"]


def test_only_declared_fields_are_stored(shop):
    handle = shortened(shop)["handle"]
    assert (
        shop.call("read_result", {"handle": handle, "query": "confidential"}).value["matches"] == []
    )
    found = shop.call("read_result", {"handle": handle, "query": "SKU-345", "path": None}).value
    assert found["matches"][0]["value"] == {"sku": "SKU-345", "name": "Product number 345"}


def test_the_default_budget_holds_for_text_in_any_script(shop):
    outcome = shop.call("repeat", {"text": '行 "é" 🧠\n', "times": 20_000})
    assert 7000 < tokens.count(outcome.content) <= 8000
    assert outcome.value == '行 "é" 🧠\n' * 20_000


def test_a_typed_rpc_gets_the_whole_result(shop):
    with grpc.insecure_channel(shop.address) as channel:
        response = channel.unary_unary("/shop.v1.Shop/ListProducts")(b"\x08\x90\x03")  # count: 400
    assert response.count(b"SKU-") == 400


def test_the_models_mistakes_get_clear_errors(shop):
    handle = shortened(shop)["handle"]
    for arguments in {"handle": "abc"}, {"path": "secret"}, {"offset": 10**30}, {"offset": -1}:
        outcome = shop.call("read_result", {"handle": handle} | arguments)
        assert [violation.field for violation in outcome.error.violations] == list(arguments)
        assert "secret" not in outcome.content


def test_small_results_start_no_side_process_and_the_front_never_loads_the_tokenizer(shop_folder):
    def has_tokenizer(process):
        with contextlib.suppress(psutil.Error):  # A spare worker may have left.
            return any("toktok" in region.path for region in process.memory_maps())

    with Sidecar(shop_folder) as sidecar:
        assert sidecar.call("list_products", {"count": 3}).ok
        front = psutil.Process(sidecar.process.pid)
        assert not any(map(has_tokenizer, [front, *sidecar.descendants()]))
        shortened(sidecar)
        sidecar.client.trim_context("openai", write("openai", shopping(5)))
        sidecar.client.store_document("A text.")
        assert not has_tokenizer(front) and any(map(has_tokenizer, sidecar.descendants()))


def test_a_handle_is_stable_and_belongs_to_its_caller(shop_folder, tmp_path):
    callers = '[callers.ann]\ntokens = ["ann-token"]\n[callers.bob]\ntokens = ["bob-token"]\n'
    file = write_folder(tmp_path, {"callers": callers}) / "callers"
    with (
        Sidecar(shop_folder, "--tokens-file", file) as sidecar,
        Client(sidecar.address, token="ann-token") as ann,
        Client(sidecar.address, token="bob-token") as bob,
    ):
        handle = shortened(ann)["handle"]
        assert shortened(ann)["handle"] == handle != shortened(bob)["handle"]
        trimmed = ann.trim_context("openai", write("openai", shopping(5)))
        digest = json.loads(trimmed.messages[2]["content"])
        for hers in handle, digest["handle"], ann.store_document("A text.").handle:
            assert ann.call("read_result", {"handle": hers}).ok
            assert bob.call("read_result", {"handle": hers}).error.reason == "HANDLE_EXPIRED"


def test_a_handle_expires_and_a_trim_says_so(shop_folder):
    with Sidecar(shop_folder, "--result-ttl", 0.05) as sidecar:
        handle = shortened(sidecar)["handle"]
        time.sleep(0.1)
        error = sidecar.call("read_result", {"handle": handle}).error
        assert error.code.name == "RESOURCE_NOT_FOUND" and "expired" in error.message
        trimmed = sidecar.client.trim_context("openai", [{"role": "user", "content": handle}])
        assert "expired" in trimmed.warnings[0]


def test_a_full_store_gives_no_handles(shop_folder):
    with Sidecar(shop_folder, "--max-stored-bytes", 5000) as sidecar:
        shown = shortened(sidecar)
        assert "handle" not in shown and "cannot be fetched" in shown["shortened"]
        # Each result would fit, but not all together.
        trimmed = sidecar.client.trim_context("openai", write("openai", shopping(12)))
        assert trimmed.digested_results == 10 and "handle" not in trimmed.messages_json
        assert "--max-stored-bytes" in trimmed.warnings[0]
        with pytest.raises(RequestRefused, match="--max-stored-bytes"):
            sidecar.client.store_document("word " * 2000)


def test_replicas_share_handles_until_the_store_goes_down(shop_folder):
    with (
        Valkey() as valkey,
        Sidecar(shop_folder, "--state", valkey.url) as one,
        Sidecar(shop_folder, "--state", valkey.url) as other,
    ):
        handle = eventually(lambda: shortened(one).get("handle"))
        assert eventually(lambda: other.call("read_result", {"handle": handle}).ok)
        valkey.stop()
        assert "handle" not in shortened(one)
        error = other.call("read_result", {"handle": handle}).error
        assert error.code.name == "UPSTREAM_UNAVAILABLE"


def test_without_handles_there_is_no_tool_and_no_handle(shop_folder):
    with Sidecar(shop_folder, "--no-handles") as sidecar:
        assert "read_result" not in [tool.name for tool in sidecar.client.list_tools().tools]
        assert shortened(sidecar).keys() == {"shortened", "partial"}
        trimmed = sidecar.client.trim_context("openai", write("openai", shopping(5)))
        assert trimmed.digested_results and "handle" not in trimmed.messages_json
        with pytest.raises(RequestRefused, match="--no-handles"):
            sidecar.client.store_document("A text.")


def test_a_tool_cannot_take_the_built_in_name(tmp_path):
    handler = "from toolcar import tool\n@tool\ndef read_result() -> int:\n    return 1\n"
    refused = toolcar("export", write_folder(tmp_path, {"mine.py": handler}))
    assert refused.returncode == 1
    assert "mine.py:" in refused.stderr and "built-in" in refused.stderr
