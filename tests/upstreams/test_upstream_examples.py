import contextlib
import re
import shlex
import shutil
import subprocess
import sys

import pytest

from harness import ROOT, Sidecar, eventually, program, toolcar
from valkey import Valkey

EXAMPLES = ROOT / "examples"


@contextlib.contextmanager
def first_line_of(*command):
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.kill()


@pytest.mark.timeout(600)  # The first build compiles grpc-go.
def test_a_tool_in_go(tmp_path):
    command = [program("go"), "build", "-buildvcs=false", "-o", tmp_path / "server"]
    subprocess.run(command, cwd=EXAMPLES / "go-tool", check=True)
    with (
        first_line_of(tmp_path / "server", "-listen", "127.0.0.1:0") as address,
        Sidecar(EXAMPLES / "go-tool/tools", env={"SHIPPING_ADDRESS": address}) as sidecar,
    ):
        parcel = {"country_code": "DE", "weight_grams": 1500}
        eventually(lambda: sidecar.call("quote_shipping", parcel).ok)
        assert sidecar.call("quote_shipping", parcel).value == {"price_cents": 980, "days": 2}
        error = sidecar.call("quote_shipping", parcel | {"country_code": "XX"}).error
        assert error.code.name == "RESOURCE_NOT_FOUND"


@pytest.mark.timeout(600)
def test_a_tool_in_node():
    folder = EXAMPLES / "node-tool"
    if not (folder / "node_modules/.package-lock.json").exists():
        subprocess.run([program("npm"), "ci", "--no-audit", "--no-fund"], cwd=folder, check=True)
    with (
        first_line_of(program("node"), folder / "server.mjs", "127.0.0.1:0") as address,
        Sidecar(folder / "tools", env={"TEXT_ADDRESS": address}) as sidecar,
    ):
        outcome = sidecar.call("count_words", {"text": "It works. So do we!"})
        assert outcome.value == {"words": 5, "sentences": 2}


def test_openapi():
    folder = EXAMPLES / "openapi"
    serve = [sys.executable, "-um", "http.server", "0", "-b", "127.0.0.1", "-d", folder / "site"]
    with (
        first_line_of(*serve) as line,
        Sidecar(folder, env={"LIBRARY_URL": line.split()[6].strip("()")}) as sidecar,
    ):
        book = sidecar.call("get_book", {"isbn": "9780141439518"}).value
        assert book == {
            "title": "Pride and Prejudice",
            "copies": [{"shelf": "A3", "on_loan": True}],
        }
        assert sidecar.call("withdraw_book").error.code.name == "TOOL_NOT_FOUND"


def test_the_manual_s_sql_command():
    page = (ROOT / "docs/upstreams.md").read_text()
    done = toolcar(*shlex.split(re.findall(r"^toolcar (call .*)", page, re.M)[0]), cwd=ROOT)
    assert "teapot" in done.stdout
    assert "4242" not in done.stdout


def test_sql(tmp_path):
    with Sidecar(shutil.copytree(EXAMPLES / "sql", tmp_path / "sql")) as sidecar:
        context = {"customer": "c-1"}
        error = sidecar.call("cancel_order", {"id": 3}, context=context).error
        assert error.code.name == "RESOURCE_NOT_FOUND"
        order = sidecar.call("cancel_order", {"id": 2}, context=context).value
        assert order == {"id": 2, "item": "teapot", "status": "cancelled"}
        assert sidecar.call("list_orders", context=context).value["orders"][0] == order


def test_redis_with_a_connection_for_each_worker():
    with Valkey() as valkey, Sidecar(EXAMPLES / "redis", env={"REDIS_URL": valkey.url}) as sidecar:
        valkey.client.hset("stock:A-1", mapping={"units": 4, "warehouse": "north", "cost": 9})
        eventually(lambda: sidecar.call("get_stock", {"sku": "A-1"}).ok)
        for _ in range(40):
            assert sidecar.call("get_stock", {"sku": "A-1"}).value == {
                "units": 4,
                "warehouse": "north",
            }
        assert valkey.client.info("stats")["total_connections_received"] < 20


def test_the_manual_quotes_these_examples():
    files = [*EXAMPLES.glob("*/toolcar.toml"), *EXAMPLES.glob("*/tools/toolcar.toml")]
    sources = "".join(path.read_text() for path in [*files, EXAMPLES / "sql/orders.proto"])
    page = (ROOT / "docs/upstreams.md").read_text()
    lines = "".join(re.findall(r"```(?:toml|proto)\n(.*?)```", page, re.DOTALL)).splitlines()
    assert lines
    assert [line for line in lines if line not in sources] == []
