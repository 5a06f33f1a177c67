import shutil
import time

import pytest
from cryptography.hazmat.primitives import serialization

from certificates import Authority
from harness import Sidecar, eventually, toolcar, write_folder
from toolcar.cli.targets import Target, use_client
from toolcar.core.failure import Failure, SetupError

UNREACHED = "UPSTREAM_UNAVAILABLE"


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path / "pki")


@pytest.fixture
def mutual(authority):
    server = authority.issue("server")
    return {"tls_cert": server.cert, "tls_key": server.key, "tls_client_ca": authority.cert}


def test_only_a_certificate_of_the_authority_is_let_in(tmp_path, authority, whoami, ask):
    ann = authority.issue("ann")
    billing = authority.issue("billing", uri="spiffe://example.org/billing")
    refused = [
        None,
        Authority(tmp_path / "other").issue("ann"),
        authority.issue("old", seconds=-60),
    ]
    with Sidecar(write_folder(tmp_path, whoami), *authority.server_flags(mutual=True)) as sidecar:

        def showing(pair, patience):
            credentials = authority.channel_credentials(pair)
            return ask(sidecar.address, credentials=credentials, connect_timeout=patience)

        assert showing(ann, 20) == "ann"
        assert showing(billing, 20) == "spiffe://example.org/billing"
        assert [showing(pair, 0.3) for pair in refused] == [UNREACHED] * 3
        assert ask(sidecar.address, connect_timeout=0.3) == UNREACHED


def test_the_command_line_shows_a_certificate(tmp_path, authority, whoami):
    ann, bob = authority.issue("ann"), authority.issue("bob")
    (both := tmp_path / "both.pem").write_text(bob.key.read_text() + bob.cert.read_text())
    flags = *authority.server_flags(mutual=True), "--token", "secret"
    with Sidecar(write_folder(tmp_path, whoami), *flags) as sidecar:
        target = "--address", sidecar.address, "--ca", authority.cert, "--token", "secret\r\n"
        for command in [
            ("call", "whoami", "--client-cert", ann.cert, "--client-key", ann.key),
            ("list", "--client-cert", both),
        ]:
            done = toolcar(*command, *target)
            assert done.returncode == 0, done.stderr


def test_the_command_line_names_unusable_credentials(tmp_path, authority):
    ann, bob = authority.issue("ann"), authority.issue("bob")
    for options, problem in [
        ({"client_cert": ann.cert, "client_key": bob.key}, "bob.key: expected the private key"),
        ({"client_cert": ann.cert, "client_key": tmp_path / "no"}, "no: No such file"),
        ({"client_key": ann.key}, "needs --client-cert"),
        ({"ca": ann.key}, "ann.key: expected certificates"),
        ({"token": "Bearer secret"}, "no spaces"),
    ]:
        with pytest.raises(SetupError, match=problem):
            use_client(Target(address=f"unix:{tmp_path}/unused", **options), None)


def test_every_listener_takes_up_a_renewed_certificate(tmp_path, authority, whoami, ask):
    served, successor = authority.issue("server"), Authority(tmp_path / "next", "next-ca")
    renewed = successor.issue("server")
    flags = "--tls-cert", served.cert, "--tls-key", served.key, "--listen", "127.0.0.1:0"
    with Sidecar(write_folder(tmp_path, whoami), *flags) as sidecar:

        def trusting(issuer):
            options = {"credentials": issuer.channel_credentials(), "connect_timeout": 20}
            return [ask(address, **options) for address in sidecar.ready["listen"]]

        shutil.copy(renewed.cert, served.cert)
        eventually(lambda: "expected the private key of" in sidecar.log)
        assert trusting(authority) == ["nobody"] * 2
        shutil.copy(renewed.key, served.key)
        eventually(lambda: sidecar.events("credentials renewed"))
        assert trusting(successor) == ["nobody"] * 2


def test_pem_files_as_windows_saves_them_are_served(tmp_path, authority, whoami, ask):
    credentials = authority.channel_credentials(authority.issue("ann"))
    flags = authority.server_flags(mutual=True)
    for path in flags[1::2]:
        path.write_bytes(path.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    with Sidecar(write_folder(tmp_path, whoami), *flags) as sidecar:
        assert ask(sidecar.address, credentials=credentials, connect_timeout=20) == "ann"


def test_a_caller_is_its_name_and_issuer_until_it_expires(tmp_path, authority, mutual, identify):
    def holder(issuer, name, **options):
        return identify(certificate=issuer.issue(name, **options).cert.read_bytes(), **mutual)

    ann = holder(authority, "ann", seconds=600)
    assert time.time() < ann.expires <= time.time() + 600
    assert holder(authority, "ann").id == ann.id
    assert holder(authority, "bob").id != ann.id
    assert holder(Authority(tmp_path, "another-ca"), "ann").id != ann.id
    with pytest.raises(Failure):
        holder(authority, "ann", seconds=-1)


def test_with_tokens_too_only_a_listed_certificate_is_enough(
    tmp_path, authority, mutual, identify, documented
):
    settings = mutual | {"tokens_file": write_folder(tmp_path, {"f": documented["toml"]}) / "f"}
    listed = authority.issue("billing", uri="spiffe://example.org/billing").cert.read_bytes()
    assert "orders:refund" in identify(certificate=listed, **settings).scopes
    unlisted = authority.issue("ann").cert.read_bytes()
    bot = identify("bot-token", unlisted, **settings)
    assert bot.claims["sub"] == "support-bot"
    assert bot.expires < time.time() + 100_000
    for token, certificate in [("", unlisted), ("wrong", listed)]:
        with pytest.raises(Failure):
            identify(token, certificate, **settings)


def test_unusable_files_and_listeners_are_named(tmp_path, authority, mutual, identify):
    key = serialization.load_pem_private_key(mutual["tls_key"].read_bytes(), None)
    locked = key.private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.PKCS8,
        serialization.BestAvailableEncryption(b"password"),
    )
    write_folder(tmp_path, {"locked": locked, "empty": ""})
    for change, problem in [
        ({"tls_key": authority.issue("other").key}, "other.key: expected the private key"),
        ({"tls_key": tmp_path / "locked"}, "locked: the key is encrypted"),
        ({"tls_cert": mutual["tls_key"]}, "server.key: expected certificates"),
        ({"tls_client_ca": tmp_path / "empty"}, "empty: expected certificates"),
        ({"addresses": ["unix:/s"]}, "unix:/s has no TLS"),
        ({"addresses": ["0.0.0.0:1"], "tls_client_ca": None}, "refusing to listen"),
    ]:
        with pytest.raises(SetupError, match=problem):
            identify(**mutual | change)
