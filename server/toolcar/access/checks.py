"""Refuses access settings that contradict each other, or would leave the tools open."""

from collections.abc import Sequence
from pathlib import Path

from toolcar.access.exposure import is_exposed, socket_path
from toolcar.access.identity import Identity
from toolcar.access.settings import AccessSettings
from toolcar.core import log
from toolcar.core.failure import SetupError


def check_combination(settings: AccessSettings) -> None:
    for name, value in vars(settings).items():
        if value == Path():  # What an empty variable becomes. It is no way to switch a check off.
            flag = name.replace("_", "-")
            raise SetupError(f"--{flag} (TOOLCAR_{name.upper()}) is empty. Name a file.")
    if bool(settings.tls_cert) != bool(settings.tls_key):
        raise SetupError("TLS needs both --tls-cert and --tls-key.")
    if settings.tls_client_ca and not settings.tls_cert:
        raise SetupError("--tls-client-ca needs --tls-cert and --tls-key too.")
    if settings.jwks_url is not None and settings.jwt_key:
        raise SetupError("Give --jwks-url or --jwt-key, not both.")
    if settings.jwks_url is not None and not settings.jwt_issuer:
        raise SetupError("--jwks-url needs --jwt-issuer: providers sign for many with one key.")
    if settings.jwks_url is not None or settings.jwt_key:
        if not settings.jwt_audience:
            raise SetupError("Set --jwt-audience, or a token for any other service would do here.")
    elif settings.jwt_issuer or settings.jwt_audience:
        raise SetupError("--jwt-issuer and --jwt-audience need --jwks-url or --jwt-key.")


def check_listeners(settings: AccessSettings, identity: Identity, addresses: Sequence[str]) -> None:
    for address in addresses:
        if identity.takes_tokens:
            if is_exposed(address) and not settings.tls_cert:
                hint = "set --tls-cert and --tls-key, unless a proxy or mesh encrypts for you"
                log.warning("tokens cross the network in the clear", listen=address, hint=hint)
        elif identity.certified:
            if socket_path(address):
                raise SetupError(
                    f"{address} has no TLS, so --tls-client-ca can identify nobody there."
                    " Add --token or --tokens-file, or listen on HOST:PORT only."
                )
        elif is_exposed(address) and not settings.allow_unauthenticated:
            raise SetupError(
                f"refusing to listen on {address}: anyone who reaches it could run the tools."
                " Listen on 127.0.0.1, or set TOOLCAR_TOKEN, --tokens-file, --jwks-url, --jwt-key"
                " or --tls-client-ca. If others cannot reach it, pass --allow-unauthenticated."
            )
