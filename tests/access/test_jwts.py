import asyncio
import base64
import contextlib
import http.server
import json
import threading
import time

import jwt
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from hypothesis import given, settings
from hypothesis import strategies as st

from harness import Sidecar, eventually, write_folder
from toolcar.access import jwks, jwts
from toolcar.access.opening import open_access
from toolcar.access.settings import AccessSettings
from toolcar.core.codes import ErrorCode
from toolcar.core.failure import Failure, SetupError
from toolcar_client import Client

RSA = rsa.generate_private_key(65537, 2048)
FIRST, SECOND = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
EDWARDS = ed25519.Ed25519PrivateKey.generate()
SECRET = "0123456789abcdef" * 2
EXPECTED = {"jwt_issuer": "idp", "jwt_audience": "toolcar"}


def pem(key):
    form = serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
    return key.public_key().public_bytes(*form).decode()


def jwk(key, kid):
    return jwt.algorithms.ECAlgorithm.to_jwk(key.public_key(), as_dict=True) | {"kid": kid}


def token(key=FIRST, algorithm="ES256", kid=None, **changes):
    claims = {"sub": "ann", "iss": "idp", "aud": "toolcar", "exp": time.time() + 600} | changes
    present = {name: value for name, value in claims.items() if value is not None}
    return jwt.encode(
        present, key and jwt.Key.load(key, algorithm), algorithm, kid and {"kid": kid}
    )


@pytest.fixture
def keyed(tmp_path):
    return lambda text: EXPECTED | {"jwt_key": write_folder(tmp_path, {"key": text}) / "key"}


@pytest.fixture
def provider():
    """An identity provider's JWKS endpoint, which fails while it has no `keys`."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.fetches += 1
            server.answering.wait()
            self.send_response(200 if server.keys else 503)
            self.end_headers()
            self.wfile.write(json.dumps({"keys": server.keys}).encode())

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.keys, server.fetches, server.answering = [jwk(FIRST, "1")], 0, threading.Event()
        server.answering.set()
        server.url = f"http://127.0.0.1:{server.server_port}/keys"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.answering.set()
        server.shutdown()


@pytest.fixture
def opened(provider, monkeypatch):
    monkeypatch.setattr(jwks, "_FETCH_SECONDS", 30)
    return open_access(AccessSettings(jwks_url=provider.url, **EXPECTED), [])


async def verdict(access, text):
    try:
        return (await access.identify(f"bearer {text}", b"")).claims["sub"]
    except Failure as failure:
        return failure.code


@pytest.mark.parametrize(
    ("text", "key", "algorithm"),
    [
        (pem(RSA), RSA, "RS256"),
        (pem(RSA).replace("\n", "\r\n").encode("utf-8-sig"), RSA, "PS512"),
        (pem(RSA) + pem(SECOND) + pem(FIRST), FIRST, "ES256"),
        (pem(EDWARDS), EDWARDS, "EdDSA"),
        (json.dumps({"keys": [7, {"kty": "new"}, jwk(FIRST, "1")]}), FIRST, "ES256"),
        (SECRET + "\n", SECRET, "HS256"),
    ],
    ids=["rsa", "windows", "several", "edwards", "set", "secret"],
)
def test_each_kind_of_key_verifies(identify, keyed, text, key, algorithm):
    signed = token(key, algorithm, scope="a b", scp=["c"], exp=2**33, iat=time.time() + 20)
    caller = identify(signed, **keyed(text))
    assert (caller.claims["sub"], caller.scopes, caller.expires) == ("ann", {*"abc"}, 2**33)


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"exp": time.time() - 1}, "expired"),
        ({"exp": 1}, "expired"),
        ({"exp": None}, "no `exp`"),
        ({"exp": float("inf")}, "not valid"),
        ({"aud": None}, "no `aud`"),
        ({"aud": ["toolcar2"]}, "another audience"),
        ({"iss": "id"}, "another issuer"),
        ({"iss": None}, "no `iss`"),
        ({"sub": None}, "no `sub`"),
        ({"nbf": 2**33}, "not valid yet"),
        ({"padding": "x" * 20_000}, "too long"),
        ({"key": SECOND}, "No trusted key"),
        ({"key": None, "algorithm": "none"}, "No trusted key"),
        ({"key": SECRET, "algorithm": "HS256"}, "No trusted key"),
    ],
)
def test_a_bad_token_is_refused_with_its_cause(identify, keyed, options, problem):
    with pytest.raises(Failure) as refusal:
        identify(token(**options), **keyed(pem(FIRST)))
    assert problem in refusal.value.message


@pytest.mark.parametrize(
    "text",
    [
        "short",
        "",
        "".join(pem(RSA).splitlines()[1:-1]),
        "\n".join(pem(FIRST).splitlines()[1:-1]),
        pem(FIRST)[:-30],
        pem(rsa.generate_private_key(65537, 1024)),
        json.dumps({"keys": [jwk(FIRST, "1") | {"use": "enc"}]}),
        json.dumps({"keys": [jwk(FIRST, "1")]})[:-1],
    ],
    ids=["short", "empty", "bare", "bare lines", "cut", "weak", "not for signing", "cut set"],
)
def test_an_unsafe_key_file_is_never_taken_for_a_secret(identify, keyed, text):
    with pytest.raises(SetupError):
        identify(**keyed(text))


def test_callers_of_one_name_from_different_sources_differ(identify, keyed, tmp_path):
    (tmp_path / "callers").write_text('[callers.ann]\ntokens = ["listed"]')
    every = keyed(pem(FIRST)) | {"jwt_issuer": None, "token": "ann"}
    shown = ["ann", "listed", token(), token(iss="other"), token(sub=None, client_id="ann")]
    shown += [token(iss="a:b", sub="c"), token(iss="a", sub="b:c")]
    ids = [identify(each, tokens_file=tmp_path / "callers", **every).id for each in shown]
    assert len(set(ids)) == len(shown)
    assert identify(token(jti="renewed"), **every).id == ids[2]


def test_any_damage_to_a_token_is_a_plain_refusal(identify, keyed):
    options, signed = keyed(SECRET), token(SECRET, "HS256", exp=2**33)

    @settings(derandomize=True, deadline=None, max_examples=100, database=None)
    @given(st.integers(1, len(signed) - 3), st.text(max_size=4))
    def check(position, text):
        if (damaged := signed[:position] + text + signed[position + 1 :]) != signed:
            with pytest.raises(Failure):
                identify(damaged, **options)

    check()


def test_only_so_many_tokens_are_remembered_and_not_verified_again(opened, monkeypatch):
    monkeypatch.setattr(jwts, "_MAX_REMEMBERED", 2)
    headers = [f"Bearer {token(sub=name)}" for name in "abc"]

    async def scenario():
        async with opened as access:
            callers = [await access.identify(header, b"") for header in headers]
            assert await access.identify(headers[2], b"") is callers[2]
            assert await access.identify(headers[0], b"") is not callers[0]

    asyncio.run(scenario())


def test_a_new_key_works_at_once_and_a_withdrawn_one_no_longer(provider, opened):
    old, new = token(kid="1"), token(SECOND, kid="2")

    async def scenario():
        async with opened as access:
            assert await verdict(access, old) == "ann"
            provider.keys = [jwk(SECOND, "2")]
            assert await verdict(access, new) == "ann"
            assert await verdict(access, old) is ErrorCode.PERMISSION_DENIED

    asyncio.run(scenario())


def test_unknown_keys_cause_one_fetch_which_holds_up_nobody_else(provider, opened, monkeypatch):
    monkeypatch.setattr(jwks, "_QUIET_SECONDS", 1000)
    unknown = [token(SECOND, kid=f"k{number}") for number in range(100)]

    async def scenario():
        async with opened as access:
            await verdict(access, token(kid="1"))
            provider.answering.clear()
            waiting = asyncio.gather(*(verdict(access, each) for each in unknown))
            await asyncio.to_thread(eventually, lambda: provider.fetches == 2)
            assert await verdict(access, token(kid="1", sub="bob")) == "bob"
            assert not waiting.done()
            provider.answering.set()
            verdicts = [*await waiting, *[await verdict(access, each) for each in unknown]]
            assert set(verdicts) == {ErrorCode.PERMISSION_DENIED}

    asyncio.run(scenario())
    assert provider.fetches == 2


def test_known_keys_hold_through_an_outage_which_is_not_the_callers_fault(
    provider, opened, monkeypatch
):
    monkeypatch.setattr(jwks, "_QUIET_SECONDS", 0)

    async def scenario():
        async with opened as access:
            await verdict(access, token(kid="1"))
            provider.keys = []
            assert await verdict(access, token(SECOND, kid="2")) is ErrorCode.UPSTREAM_UNAVAILABLE
            assert await verdict(access, token(kid="1", sub="bob")) == "bob"
            provider.keys = [jwk(SECOND, "2")]
            assert await verdict(access, token(SECOND, kid="2")) == "ann"

    asyncio.run(scenario())


def test_a_stream_ends_with_its_token_and_a_fresh_one_carries_on(tmp_path, whoami, provider, ask):
    flags = "--jwks-url", provider.url, "--jwt-issuer", "idp", "--jwt-audience", "toolcar"
    with (
        Sidecar(write_folder(tmp_path, whoami), *flags) as sidecar,
        contextlib.ExitStack() as stack,
    ):
        current = [token(scope="orders:refund")]
        client = stack.enter_context(Client(sidecar.address, token=lambda: current[0]))
        assert eventually(lambda: ask(client) == "ann")
        assert client.call("refund").ok

        def is_served_briefly():
            current[0] = token(sub="bob", exp=time.time() + 3)
            return ask(client) == "bob"

        eventually(is_served_briefly)
        eventually(lambda: "The token has expired" in client.call("whoami").content)
        current[0] = token(sub="cy")
        assert ask(client) == "cy"


def test_a_placeholder_is_never_taken_for_a_secret(identify, keyed):
    with pytest.raises(SetupError, match="a placeholder"):
        identify(**keyed("${JWT_SECRET_OF_THE_PRODUCTION_SIDECAR}"))


def test_public_text_is_never_taken_for_a_secret(identify, keyed):
    key_set = {"keys": [jwk(FIRST, "1")]}
    encoded = [pem(FIRST), json.dumps(key_set), json.dumps(key_set, indent=2)]
    for text in [
        *(base64.b64encode(each.encode()).decode() for each in encoded),
        "https://idp.example/.well-known/jwks.json",
        "<html><body><h1>404 Not Found</h1></body></html>",
    ]:
        with pytest.raises(SetupError, match="BEGIN PUBLIC KEY"):
            identify(**keyed(text))
