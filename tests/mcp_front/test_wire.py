"""Requests that no SDK would write for us."""

import asyncio
import base64
import contextlib
import json
import os
import re
import socket
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor

import httpx2
import jwt
import pytest

from certificates import Authority
from harness import TOOLCAR, Sidecar, eventually, write_folder
from toolcar.access.opening import Access
from toolcar.access.settings import AccessSettings
from toolcar.core.failure import SetupError
from toolcar.core.settings import Limits
from toolcar.fronts.mcp.server import McpFront
from toolcar.fronts.mcp.settings import McpSettings
from toolcar.pipeline.pipeline import Pipeline
from toolcar_client import Client

MODERN = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
}
JSON = {"content-type": "application/json", "accept": "application/json, text/event-stream"}
INITIALIZE = {
    "protocolVersion": "2025-11-25",
    "capabilities": {},
    "clientInfo": {"name": "test", "version": "1"},
}
_PLAIN = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def message(name, arguments="{}", meta=None, id="1"):
    params = f'"name": "{name}", "arguments": {arguments}, "_meta": {json.dumps(meta or {})}'
    return f'{{"jsonrpc": "2.0", "id": "{id}", "method": "tools/call", "params": {{{params}}}}}'


def post(url, body, headers=None, tls=_PLAIN):
    body = body if isinstance(body, str) else json.dumps({"jsonrpc": "2.0", **body})
    headers = JSON | (headers or {})
    return httpx2.post(url, content=body, headers=headers, verify=tls, timeout=60, trust_env=False)


def call(url, name, arguments="{}", meta=None, headers=None, **options):
    """The result's value, or its error's code."""
    routing = {"mcp-protocol-version": "2026-07-28", "mcp-method": "tools/call", "mcp-name": name}
    body = message(name, arguments, MODERN | (meta or {}))
    return read(post(url, body, routing | (headers or {}), **options).json())


def read(response):
    value = json.loads(response["result"]["content"][0]["text"])
    return value["error"]["code"] if response["result"]["isError"] else value


ARGUMENTS = [
    ('{"a": 1, "b": 2}', 3),
    ('"{\\"a\\": 1, \\"b\\": 2}"', 3),
    ('{"a": 1, "a": 2, "b": 3}', "INVALID_JSON"),
    ('{"a": 1.00000000000000000001, "b": 3}', "INVALID_ARGUMENTS"),
    ('{"a": NaN, "b": 3}', "INVALID_JSON"),
    ("null", "INVALID_ARGUMENTS"),
    (f'{{"a": {"[" * 300}{"]" * 300}}}', "ARGUMENTS_TOO_LARGE"),
    (f'{{"a": "{"x" * 2**20}"}}', "ARGUMENTS_TOO_LARGE"),
]


def test_arguments_are_read_as_over_grpc(sidecar, url):
    for arguments, expected in ARGUMENTS:
        assert call(url, "add", arguments) == expected, arguments[:50]
        assert read(post(url, message("add", arguments)).json()) == expected, arguments[:50]


@pytest.mark.parametrize("version", [None, "2024-11-05", "2025-11-25", "2026-07-28", "2099-01-01"])
def test_the_shortcut_answers_as_the_sdk_does(url, version):
    def answer(method, params, **more):
        headers = {"mcp-method": method, "mcp-name": "add", **more}
        headers = [*(JSON | headers).items(), *[("mcp-protocol-version", version)] * bool(version)]
        body = {"jsonrpc": "2.0", "id": 7, "method": method, "params": {"_meta": MODERN} | params}
        # A header that comes twice leaves the request to the SDK.
        for twice in [], [("x-twice", "1")] * 2:
            response = client.post(url, content=json.dumps(body), headers=headers + twice)
            text = re.sub(r"\b[0-9a-f]{16}\b", "ERROR_ID", response.text)
            yield response.status_code, text.startswith("{") and json.loads(text)

    add = {"name": "add", "arguments": {"a": 1, "b": "2"}}
    with httpx2.Client(verify=_PLAIN, timeout=60, trust_env=False) as client:
        for by_shortcut, by_sdk in [
            answer("tools/list", {}),
            answer("tools/call", add),
            answer("tools/call", {"name": "add"}),
            answer("tools/call", {}),
            answer("tools/call", add | {"_meta": {}}),
            answer("tools/call", add | {"_meta": MODERN | {"progressToken": []}}),
            answer("tools/call", add | {"_meta": MODERN | {"progressToken": None}}),
            answer("tools/call", add, **{"mcp-name": "other"}),
            answer("tools/call", {"name": "é"}, **{"mcp-name": "é".encode()}),
            answer("tools/call", add, accept="text/html"),
        ]:
            assert by_shortcut == by_sdk


@pytest.mark.parametrize("size", [2**22, 2**25])
def test_a_request_past_the_limit_is_refused(url, size):
    assert post(url, message("echo", json.dumps({"text": "x" * size}))).status_code == 413


def test_headers_without_end_are_cut_off(sidecar):
    host, port = sidecar.ready["mcp"].split(":")
    with (
        socket.create_connection((host, int(port))) as client,
        contextlib.suppress(ConnectionError),
    ):
        client.sendall(b"POST /mcp HTTP/1.1\r\nlong: " + b"x" * 2**18)
        assert client.recv(1) == b""


@pytest.mark.parametrize(
    "body",
    [
        "marker",
        '["marker"]',
        '{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": ["marker"]}',
        '{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": ["marker"]}}',
    ],
)
def test_a_malformed_request_is_not_quoted(sidecar, url, body):
    response = post(url, body)
    assert "error" in response.json()
    assert "marker" not in response.text + sidecar.log


def test_context_comes_from_the_application_alone(url):
    context = json.dumps({"tenant": "é"})
    encoded = base64.b64encode(context.encode()).decode().rstrip("=")
    meta = {"toolcar-context": {"tenant": "meta"}}
    assert call(url, "tenant", meta=meta) == "meta"
    assert call(url, "tenant", meta=meta, headers={"toolcar-context": context}) == "é"
    assert call(url, "tenant", headers={"toolcar-context-bin": encoded}) == "é"
    assert call(url, "tenant", '{"name": "model"}', meta) == "INVALID_ARGUMENTS"
    assert call(url, "tenant") == "MISSING_CONTEXT"


def test_a_setting_that_cannot_be_read_refuses_the_call(url):
    assert call(url, "draw", headers={"toolcar-context": "tenant=a"}) == "MISSING_CONTEXT"
    assert call(url, "draw", meta={"toolcar-idempotency-key": 7}) == "MISSING_CONTEXT"


def test_an_idempotency_key_runs_a_call_once(url):
    key = {"toolcar-idempotency-key": "key-1"}
    assert call(url, "draw", meta=key) == call(url, "draw", headers=key) != call(url, "draw")


def test_a_run_has_a_retry_budget(url):
    run = {"toolcar-run-id": "run-1"}
    assert "RETRIES_EXHAUSTED" in [call(url, "add", f'{{"a": {n}}}', run) for n in range(8)]


@pytest.mark.parametrize("place", ["meta", "headers"])
def test_a_trace_is_continued(sidecar, url, place):
    trace_id = os.urandom(16).hex()
    call(url, "add", **{place: {"traceparent": f"00-{trace_id}-{'1' * 16}-01"}})
    eventually(lambda: sidecar.events("call failed", trace_id=trace_id))


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "localhost"}, 200),
        ({"host": "Tools.Example:80", "origin": "https://tools.example"}, 200),
        ({"host": "b.example:8443"}, 200),
        ({"host": "b.example:1"}, 421),
        ({"host": "other.example"}, 421),
        ({"origin": "https://other.example"}, 403),
        ({"origin": "null"}, 403),
        ({"content-type": "text/plain"}, 400),
    ],
)
def test_host_and_origin_are_checked(url, headers, status):
    assert post(url, message("nothing"), headers).status_code == status


def test_a_cancellation_reaches_only_its_own_session(url, tmp_path):
    def open_session():
        response = post(url, {"id": 0, "method": "initialize", "params": INITIALIZE})
        return {"mcp-session-id": response.headers["mcp-session-id"]}

    sessions = {tmp_path / name: open_session() for name in ("cancelled", "other")}
    with ThreadPoolExecutor() as threads:
        answers = []
        for folder, session in sessions.items():
            folder.mkdir()
            body = message("wait", json.dumps({"folder": str(folder)}))
            answers.append(threads.submit(post, url, body, session))
            eventually((folder / "started").exists)
        cancellation = {"method": "notifications/cancelled", "params": {"requestId": "1"}}
        post(url, cancellation, sessions[tmp_path / "cancelled"])
        (tmp_path / "other" / "released").touch()
        assert [read(answer.result().json()) for answer in answers] == ["CANCELLED", "released"]


def test_tokens_identify_callers_and_the_end_answers_calls_in_flight(tools, tmp_path):
    callers = """
        [callers.admin]
        tokens = ["admin-token-0123456789"]
        scopes = ["admin"]
        [callers.guest]
        tokens = ["guest-token-0123456789"]
    """
    write_folder(tmp_path, {"tokens.toml": callers})
    admin, guest = ({"authorization": f"Bearer {n}-token-0123456789"} for n in ("admin", "guest"))
    flags = "--mcp-listen", "127.0.0.1:0", "--tokens-file", tmp_path / "tokens.toml"
    with Sidecar(tools, *flags) as sidecar, ThreadPoolExecutor() as threads:
        url = f"http://{sidecar.ready['mcp']}/mcp"
        listing = {"id": 1, "method": "tools/list"}
        for stranger in ({}, {"authorization": "Bearer wrong"}):
            refused = post(url, listing, stranger)
            assert (refused.status_code, refused.headers["www-authenticate"]) == (401, "Bearer")
        assert ["purge" in post(url, listing, who).text for who in (admin, guest)] == [True, False]
        assert call(url, "purge", headers=admin) == "purged"
        assert call(url, "purge", headers=guest) == "PERMISSION_DENIED"

        arguments = json.dumps({"folder": str(tmp_path)})
        answer = threads.submit(call, url, "wait", arguments, headers=guest)
        eventually((tmp_path / "started").exists)
        sidecar.process.terminate()
        eventually(lambda: sidecar.events("draining"))
        (tmp_path / "released").touch()
        assert (answer.result(), sidecar.process.wait(60)) == ("released", 0)


def test_a_token_whose_keys_cannot_be_fetched_is_not_called_bad(tools):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        keys = f"http://127.0.0.1:{closed.getsockname()[1]}"
        flags = "--jwks-url", keys, "--jwt-issuer", "idp", "--jwt-audience", "toolcar"
        with Sidecar(tools, "--mcp-listen", "127.0.0.1:0", *flags) as sidecar:
            headers = {"authorization": f"Bearer {jwt.encode({}, jwt.Key.from_secret('s' * 32))}"}
            response = post(f"http://{sidecar.ready['mcp']}/mcp", message("nothing"), headers)
    assert response.status_code == 503


def test_client_certificates_identify_callers_and_renewals_are_picked_up(tools, tmp_path):
    def whoami(pair):
        tls = ssl.create_default_context(cafile=authority.cert)
        if pair:
            tls.load_cert_chain(pair.cert, pair.key)
        with contextlib.suppress(httpx2.TransportError, ssl.SSLError):
            return call(f"https://{sidecar.ready['mcp']}/mcp", "whoami", tls=tls)
        return None

    authority = Authority(tmp_path)
    agent, stranger = authority.issue("agent"), Authority(tmp_path / "other").issue("agent")
    flags = authority.server_flags(mutual=True)
    with Sidecar(tools, "--mcp-listen", "127.0.0.1:0", *flags) as sidecar:
        assert [whoami(pair) for pair in (agent, None, stranger)] == ["agent", None, None]
        authority = Authority(tmp_path)  # A new one, whose files replace the old.
        authority.server_flags()
        successor = authority.issue("successor")
        eventually(lambda: whoami(successor) == "successor")
        assert whoami(agent) is None


@pytest.mark.parametrize("ending", ["end of input", "SIGTERM"])
def test_stdio_carries_the_protocol_alone_and_ends_cleanly(tools, tmp_path, ending):
    command = [*TOOLCAR, "serve", tools, "--mcp-listen", "stdio"]
    env = os.environ | {"XDG_STATE_HOME": str(tmp_path)}
    with subprocess.Popen(command, stdin=-1, stdout=-1, env=env) as process:

        def send(line):
            process.stdin.write(line.encode(errors="surrogateescape") + b"\r\n\n")
            process.stdin.flush()

        def ask(line):
            send(line)
            return json.loads(process.stdout.readline())

        try:
            for arguments, expected in ARGUMENTS:
                assert read(ask(message("add", arguments, MODERN))) == expected, arguments[:50]
            assert ask(message("echo", '{"text": "\udcff"}', MODERN))["error"]["code"] == -32700
            send(message("wait", json.dumps({"folder": str(tmp_path)}), MODERN))
            eventually((tmp_path / "started").exists)
            if ending == "SIGTERM":
                process.terminate()
                later = message("nothing", meta=MODERN, id="later")
                eventually(lambda: read(ask(later)) == "OVERLOADED")
                (tmp_path / "released").touch()
                assert read(json.loads(process.stdout.readline())) == "released"
            else:
                process.stdin.close()
            assert process.wait(60) == 0
            assert all("error" in json.loads(line) for line in process.stdout)
        finally:
            process.kill()


def test_the_end_on_stdio_waits_for_a_host_that_is_slow_to_read(tools, tmp_path):
    command = [*TOOLCAR, "serve", tools, "--mcp-listen", "stdio"]
    env = os.environ | {"XDG_STATE_HOME": str(tmp_path)}
    with subprocess.Popen(command, stdin=-1, stdout=-1, env=env, text=True) as process:
        try:
            for name in "abc":
                started = tmp_path / name
                line = message("flood", json.dumps({"started": str(started)}), MODERN, id=name)
                print(line, file=process.stdin, flush=True)
                eventually(started.exists, 60)
            process.terminate()
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(1)
            answers = {each["id"]: len(read(each)) for each in map(json.loads, process.stdout)}
            assert (answers, process.wait(60)) == (dict.fromkeys("abc", 200_000), 0)
        finally:
            process.kill()


def test_what_cannot_be_honoured_is_refused(sidecar):
    async def start(settings, access):
        await McpFront(settings, Pipeline(None, Limits()), access).start(print)

    for listen, hosts, identify, remedy in [
        ("stdio", "", object(), "stdio carries no credentials"),
        ("8000", "", None, "write HOST:PORT or stdio"),
        (sidecar.ready["mcp"], "", None, "Choose another"),
        ("127.0.0.1:0", "https://a.example", None, "with no scheme"),
    ]:
        settings = McpSettings(mcp_listen=listen, mcp_allowed_hosts=hosts)
        with pytest.raises(SetupError, match=remedy):
            asyncio.run(start(settings, Access(AccessSettings(), identify)))


def test_a_grpc_client_on_the_mcp_port_is_named_in_the_log(sidecar, url):
    with Client(httpx2.URL(url).netloc.decode(), connect_timeout=0.2) as client:
        assert not client.call("add").ok
    assert eventually(lambda: sidecar.events("HTTP/2 on the MCP listener"))
