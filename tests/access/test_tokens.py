import stat
from pathlib import Path

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from harness import QUICKSTART, Sidecar, eventually, toolcar, write_folder
from toolcar.core.failure import Failure, SetupError
from toolcar_client import Client

CALLERS = '[callers.ann]\ntokens = ["ann-old", "ann-new"]\nscopes = ["orders:refund"]\n'
ANY = Path("unread")


@pytest.fixture(scope="module")
def sidecar(tmp_path_factory, whoami):
    folder = write_folder(tmp_path_factory.mktemp("tools"), whoami)
    flags = "--listen", f"unix:{folder}/s", "--socket-mode", "660"
    with Sidecar(folder, *flags, env={"TOOLCAR_TOKEN": "the-one-token\n"}) as running:
        yield running


def test_only_the_token_is_let_in_on_any_listener(sidecar, ask):
    for address in sidecar.ready["listen"]:
        assert ask(address, token="the-one-token") == "nobody"
        for wrong in (None, "the-one-toke", "the-one-token2", "THE-ONE-TOKEN"):
            assert ask(address, token=wrong) == "PERMISSION_DENIED"
    assert "the-one-toke" not in sidecar.log


@pytest.mark.parametrize(
    "rpc",
    [
        *(f"toolcar.v1.ToolService/{name}" for name in ("CallTool", "BatchCallTools", "RunTurn")),
        "toolcar.v1.ToolService/ListTools",
        "toolcar.v1.ToolService/StreamCalls",
        "toolcar.v1.ContextService/TrimContext",
        "toolcar.v1.ContextService/StoreDocument",
        "grpc.reflection.v1.ServerReflection/ServerReflectionInfo",
        "grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo",
    ],
)
def test_every_rpc_needs_it(sidecar, rpc):
    with grpc.insecure_channel(sidecar.address) as channel, pytest.raises(grpc.RpcError) as refusal:
        channel.unary_unary(f"/{rpc}")(b"")
    assert refusal.value.code() == grpc.StatusCode.UNAUTHENTICATED


def test_a_health_check_does_not(sidecar):
    with grpc.insecure_channel(sidecar.address) as channel:
        answer = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
    assert answer.status == answer.SERVING


def test_workers_do_not_inherit_it(sidecar):
    with Client(sidecar.address, token="the-one-token") as client:
        environment = client.call("environment").value
    assert "XDG_STATE_HOME" in environment
    assert "the-one-token" not in environment


def test_it_grants_no_scope_and_the_log_says_so(sidecar):
    with Client(sidecar.address, token="the-one-token") as client:
        assert client.call("refund").error.code.name == "PERMISSION_DENIED"
    assert sidecar.events("no caller has the scopes or claims for these tools")[0]["tools"] == [
        "refund",
        "whoami",
    ]


def test_the_socket_has_the_mode_that_was_asked_for(sidecar):
    socket = Path(sidecar.ready["listen"][1].removeprefix("unix:"))
    assert stat.S_IMODE(socket.stat().st_mode) == 0o660


def test_a_token_removed_from_the_file_stops_working_on_its_open_stream(tmp_path, whoami, ask):
    file = write_folder(tmp_path, whoami | {"callers": CALLERS}) / "callers"
    with (
        Sidecar(tmp_path, "--tokens-file", file) as sidecar,
        Client(sidecar.address, token="ann-old") as old,
        Client(sidecar.address, token="ann-new") as new,
    ):
        assert (ask(old), ask(new), new.call("refund").value) == ("ann", "ann", "refunded")
        file.write_text(CALLERS.replace("]\n", "\n"))
        eventually(lambda: "renewal failed" in sidecar.log)
        assert ask(sidecar.address, token="ann-old") == "ann"

        file.write_text(CALLERS.replace('"ann-old", ', ""))
        eventually(lambda: (ask(new), ask(old)) == ("ann", "PERMISSION_DENIED"))
        assert "ann-old" not in sidecar.log


def test_an_empty_file_lets_nobody_in_and_the_log_says_so(tmp_path, identify, caplog):
    with pytest.raises(Failure):
        identify("ann-old", tokens_file=write_folder(tmp_path, {"f": ""}) / "f")
    assert "lets nobody in" in caplog.text


def test_a_file_as_windows_saves_it_is_read(tmp_path, identify):
    (tmp_path / "f").write_bytes(CALLERS.replace("\n", "\r\n\r\n").encode("utf-8-sig"))
    caller = identify("ann-old", tokens_file=tmp_path / "f")
    assert (caller.claims, caller.scopes) == ({"sub": "ann"}, {"orders:refund"})
    assert caller.id == identify("ann-new", tokens_file=tmp_path / "f").id
    with pytest.raises(Failure):
        identify("ann", tokens_file=tmp_path / "f")


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("hunter2", "f:1: not valid TOML"),
        ('hunter2 = "ann"', "unknown setting"),
        ('[callers]\nhunter2 = "ann"', r"\[callers.NAME\]"),
        ('[callers.a]\ntoken = "hunter2"', r"\[callers.a\]: an unknown setting"),
        ('[callers.a]\ntokens = "hunter2"', "`tokens` has the wrong type"),
        ('[callers.a]\ntokens = ["hunter2 x"]', "no spaces"),
        ('[callers.a]\ntokens = ["<a random token>"]', "openssl rand"),  # as the manual has it
        ('[callers.a]\ntokens = [""]', "not be empty"),
        *(
            (f'[callers.a]\ntokens = ["{unfilled}"]', "a placeholder")
            for unfilled in ("${hunter2}", "$(hunter2)", "$BOT_TOKEN", "{{hunter2}}", "<hunter2>")
        ),
        ('[callers.a]\ntokens = ["hunter2"]\n[callers.b]\ntokens = ["hunter2"]', "the same token"),
        (CALLERS.encode("utf-16"), "UTF-8"),
    ],
)
def test_a_mistake_in_the_file_is_named_without_its_tokens(tmp_path, identify, text, problem):
    with pytest.raises(SetupError, match=problem) as error:
        identify(tokens_file=write_folder(tmp_path, {"f": text}) / "f")
    assert "hunter2" not in str(error.value).replace(str(tmp_path), "")


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ({"token": ""}, "not be empty"),
        ({"token": "$(TOKEN)"}, "a placeholder"),
        ({"tokens_file": ANY}, "No such file"),
        ({"tokens_file": Path()}, r"--tokens-file \(TOOLCAR_TOKENS_FILE\) is empty"),
        ({"tls_cert": ANY}, "--tls-key"),
        ({"tls_client_ca": ANY}, "--tls-cert"),
        ({"jwt_key": ANY}, "--jwt-audience"),
        ({"jwt_audience": "a"}, "--jwks-url or --jwt-key"),
        ({"jwks_url": "https://localhost", "jwt_audience": "a"}, "--jwt-issuer"),
        ({"jwks_url": "", "jwt_audience": "a", "jwt_issuer": "i"}, "https://"),
        ({"jwks_url": "http://keys.invalid", "jwt_audience": "a", "jwt_issuer": "i"}, "https://"),
    ],
)
def test_half_a_setup_does_not_start(identify, settings, problem):
    with pytest.raises(SetupError, match=problem):
        identify(**settings)


@pytest.mark.parametrize("host", ["0.0.0.0", "[::]", "", "192.0.2.1", "127.0.0.1.invalid", "0"])
def test_beyond_loopback_needs_authentication_or_the_flag(identify, host):
    addresses = ["127.0.0.1:1", f"{host}:1"]
    with pytest.raises(SetupError, match="--allow-unauthenticated"):
        identify(addresses=addresses)
    assert identify(addresses=addresses, allow_unauthenticated=True) is None
    assert identify("t", addresses=addresses, token="t").id


def test_local_listeners_need_neither(identify):
    local = ["127.0.0.1:1", "127.1.2.3:1", "[::1]:1", "LocalHost:1", "unix:/s", "stdio"]
    assert identify(addresses=local) is None


@pytest.mark.parametrize("flag", ["--listen", "--mcp-listen"])
def test_serve_refuses_either_front_beyond_loopback(flag):
    refused = toolcar("serve", QUICKSTART, "--listen", "127.0.0.1:0", flag, "0.0.0.0:0")
    assert refused.returncode == 1
    assert "refusing to listen on 0.0.0.0:0" in refused.stderr
