"""The keys that may sign a JWT. The key decides the algorithm, never the token."""

import contextlib
import json
import re
from pathlib import Path
from typing import Any, NamedTuple

import jwt
from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec, ed448, ed25519, rsa
from cryptography.hazmat.primitives.serialization import load_pem_public_key

from toolcar.access.callers import PLACEHOLDER
from toolcar.core.failure import SetupError

_PEM = re.compile(r"-----BEGIN ([A-Z ]+)-----.+?-----END \1-----", re.DOTALL)
_RSA = ("RS256", "RS384", "RS512", "PS256", "PS384", "PS512")
_CURVES = {"secp256r1": "ES256", "secp384r1": "ES384", "secp521r1": "ES512"}
# How many bytes of secret each algorithm needs (RFC 7518, section 3.2).
_HMAC = {"HS256": 32, "HS384": 48, "HS512": 64}
# How text begins that is no secret, and may be saved in place of a public key.
_PUBLIC_TEXT = re.compile(
    r"""
      MII[A-Z] | MIG[a-f]MA | MFkwEw | MHYwEA | MCowBQ | MEMwBQ | .*-----  # PEM without its lines
    | LS0tLS1 | eyJrZXlz | ewog  # PEM or a JWKS in base64, as a Kubernetes Secret shows them
    | ssh- | ecdsa-sha2-
    | https?:// | <[!?a-zA-Z].*>$  # the address of the keys, or a failed download of them
    """,
    re.VERBOSE,
)
_USABLE = "RSA of 2048 bits or more, P-256, P-384, P-521, Ed25519 or Ed448"


class Key(NamedTuple):
    material: Any
    algorithms: tuple[str, ...]
    id: str | None = None


def parse_key_file(path: Path, text: str) -> list[Key]:
    text = text.strip()
    try:
        if text.startswith(("{", "[")):
            keys = keys_in_set(json.loads(text))
        elif "-----BEGIN" in text:
            keys = [_public(_load_pem(block)) for block in _PEM.finditer(text)]
        else:
            return [_secret(path, text)]
    except (ValueError, UnsupportedAlgorithm):
        keys = []
    if not keys or not all(key.algorithms for key in keys):
        raise SetupError(f"{path}: expected public keys ({_USABLE}), in PEM form or as a JWKS")
    return keys


def keys_in_set(document: Any) -> list[Key]:
    """The public signing keys of a JWKS, or of one JWK. A set may hold others too."""
    members = document.get("keys", [document]) if isinstance(document, dict) else None
    keys = []
    for member in members if isinstance(members, list) else ():
        with contextlib.suppress(jwt.PyJWTError, AttributeError, KeyError, TypeError, ValueError):
            key = _public(jwt.PyJWK(member).key)
            allowed = tuple(name for name in key.algorithms if member.get("alg", name) == name)
            if allowed and member.get("use", "sig") == "sig":
                keys.append(Key(key.material, allowed, member.get("kid")))
    return keys


def _load_pem(block: re.Match[str]) -> object:
    if block[1] == "CERTIFICATE":
        return x509.load_pem_x509_certificate(block[0].encode()).public_key()
    return load_pem_public_key(block[0].encode())


def _public(key: object) -> Key:
    match key:
        case rsa.RSAPublicKey() if key.key_size >= 2048:
            return Key(key, _RSA)
        case ec.EllipticCurvePublicKey() if key.curve.name in _CURVES:
            return Key(key, (_CURVES[key.curve.name],))
        case ed25519.Ed25519PublicKey() | ed448.Ed448PublicKey():
            return Key(key, ("EdDSA",))
    return Key(key, ())


def _secret(path: Path, text: str) -> Key:
    # Taken for a secret, public text would let anyone sign.
    if _PUBLIC_TEXT.match(text) or "\n" in text:
        raise SetupError(
            f"{path}: a public key needs its `-----BEGIN PUBLIC KEY-----` and END lines,"
            " and a secret must be one line"
        )
    if PLACEHOLDER.fullmatch(text):
        raise SetupError(f"{path}: it holds a placeholder. Write the secret itself.")
    secret = text.encode()
    algorithms = tuple(name for name, least in _HMAC.items() if len(secret) >= least)
    if not algorithms:
        raise SetupError(f"{path}: a secret needs 32 bytes. `openssl rand -hex 32` makes one.")
    return Key(secret, algorithms)
