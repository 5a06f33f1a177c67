"""grpcurl needs no proto files."""

import json
import subprocess

import pytest

from harness import QUICKSTART, Sidecar, program

GENERIC = "toolcar.v1.ToolService/CallTool"
TYPED = "example.v1.Resources/QueryResourceSummary"


def grpcurl(sidecar, *words, data=None):
    flags = ["-plaintext", *(["-d", json.dumps(data)] if data is not None else [])]
    address = sidecar.address.replace("unix:", "unix://")
    done = subprocess.run(
        [program("grpcurl"), *flags, address, *words], capture_output=True, text=True
    )
    return done.stdout + done.stderr


def generic(key):
    return {"name": "query_resource_summary", "arguments_json": json.dumps({"resource_key": key})}


def test_it_lists_the_services(quickstart):
    assert set(grpcurl(quickstart, "list").split()) >= {
        *("example.v1.Resources", "example.v1.Subscriptions"),
        *("grpc.health.v1.Health", "toolcar.v1.ToolService"),
    }


@pytest.mark.parametrize(
    ("symbol", "comment"),
    [
        (GENERIC, "Runs one call."),
        (TYPED, "Summarises the health"),
        ("toolcar.v1.ErrorCode", "near misses"),
    ],
)
def test_it_describes_with_comments(quickstart, symbol, comment):
    assert comment in grpcurl(quickstart, "describe", symbol.replace("/", "."))


def test_it_calls_both_rpcs(quickstart):
    answer = json.loads(grpcurl(quickstart, GENERIC, data=generic("search-index")))
    assert json.loads(answer["content"]) == {
        "resource_key": "search-index",
        "window_days": 30,
        "summary_state": "degraded",
    }
    assert json.loads(grpcurl(quickstart, TYPED, data={"resource_key": "orders-db"})) == {
        "resourceKey": "orders-db",
        "windowDays": 30,
        "summaryState": "healthy",
    }


def test_an_empty_key_is_invalid_on_both(quickstart):
    answer = json.loads(grpcurl(quickstart, GENERIC, data=generic("")))
    assert answer["error"]["code"] == "INVALID_RESOURCE_KEY"
    status = grpcurl(quickstart, TYPED, data={"resource_key": ""})
    assert "Message: INVALID_RESOURCE_KEY" in status
    assert '"code": "INVALID_RESOURCE_KEY"' in status


def test_it_streams(quickstart):
    frame = {"calls": [{"id": 7, "request": generic("orders-db")}]}
    answer = json.loads(grpcurl(quickstart, "toolcar.v1.ToolService/StreamCalls", data=frame))
    assert [result["id"] for result in answer["results"]] == ["7"]


def test_it_checks_health_over_a_unix_socket(tmp_path):
    with Sidecar(QUICKSTART, listen=f"unix:{tmp_path}/s") as sidecar:
        for service in ("", "example.v1.Resources"):
            answer = grpcurl(sidecar, "grpc.health.v1.Health/Check", data={"service": service})
            assert json.loads(answer) == {"status": "SERVING"}
