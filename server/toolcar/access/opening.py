"""Turns the access settings into what the fronts need, and keeps it up to date."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import grpc

from toolcar.access.callers import parse_callers, sole_caller
from toolcar.access.exposure import is_exposed, socket_path
from toolcar.access.identity import Identity
from toolcar.access.settings import AccessSettings
from toolcar.access.tls import ServerTls
from toolcar.access.watched import Watched
from toolcar.core import log
from toolcar.core.call import Identify
from toolcar.core.failure import SetupError, needing_extra
from toolcar.core.tool import Tool

if TYPE_CHECKING:
    from toolcar.access.jwts import JwtVerifier


@dataclass(frozen=True)
class Access:
    settings: AccessSettings
    # None if no authentication is set up.
    identify: Identify | None = None
    tls: ServerTls | None = None
    # Called when a token or key may have been withdrawn: open streams must identify again.
    on_revocation: list[Callable[[], None]] = field(default_factory=list)

    @property
    def grpc_credentials(self) -> grpc.ServerCredentials | None:
        return self.tls.grpc_credentials() if self.tls else None

    def share_sockets(self, addresses: Iterable[str]) -> None:
        """Apply --socket-mode, once these are bound."""
        if mode := self.settings.socket_mode:
            for path in filter(None, map(socket_path, addresses)):
                path.chmod(int(mode, 8))

    def warn_of_unusable(self, tools: Iterable[Tool]) -> None:
        """Name the tools that need scopes or claims, if no caller can have any."""
        settings = self.settings
        if settings.tokens_file or settings.jwks_url or settings.jwt_key:
            return
        known = {"claims.sub", "claims.iss"} if settings.tls_client_ca else set()
        unusable = [
            tool.name
            for tool in tools
            if tool.settings.scopes
            or any(s.startswith("claims.") for s in set(tool.contract.hidden.values()) - known)
        ]
        if unusable:
            hint = "they come from --tokens-file, --jwks-url or --jwt-key"
            event = "no caller has the scopes or claims for these tools"
            log.warning(event, tools=sorted(unusable), hint=hint)


@contextlib.asynccontextmanager
async def open_access(settings: AccessSettings, addresses: Sequence[str]) -> AsyncIterator[Access]:
    """`addresses` are all the listeners that serve tools. Raises SetupError."""
    _check_combination(settings)
    identity = _identity(settings)
    _check_listeners(settings, identity, addresses)
    tls = None
    if settings.tls_cert and settings.tls_key:
        tls = ServerTls(settings.tls_cert, settings.tls_key, settings.tls_client_ca)
    authenticates = identity.takes_tokens or identity.certified
    access = Access(settings, identity.identify if authenticates else None, tls)

    def revoked() -> None:
        if identity.jwts:
            identity.jwts.forget()
        for listener in access.on_revocation:
            listener()

    sources = identity.named, identity.jwts.keys if identity.jwts else None
    watches = [asyncio.create_task(source.watch(revoked)) for source in sources if source]
    if tls:
        watches.append(asyncio.create_task(tls.files.watch(lambda: None)))
    try:
        yield access
    finally:
        for watch in watches:
            watch.cancel()


def _check_combination(settings: AccessSettings) -> None:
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


def _check_listeners(
    settings: AccessSettings, identity: Identity, addresses: Sequence[str]
) -> None:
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


def _identity(settings: AccessSettings) -> Identity:
    sole = {} if settings.token is None else sole_caller(settings.token)
    identity = Identity(sole, named=None, jwts=_jwt_verifier(settings), certified=None)
    if path := settings.tokens_file:
        identity.named = Watched(partial(parse_callers, path), path)
    if settings.tls_client_ca:
        with needing_extra("auth", "--tls-client-ca"):
            from toolcar.access.certificates import certified_caller
        identity.certified = certified_caller
    return identity


def _jwt_verifier(settings: AccessSettings) -> JwtVerifier | None:
    if not settings.jwt_audience:
        return None
    with needing_extra("auth", "Verifying JWTs"):
        from toolcar.access.jwks import RemoteKeys
        from toolcar.access.jwts import JwtVerifier
        from toolcar.access.keys import parse_key_file
    path, url = settings.jwt_key, settings.jwks_url or ""
    keys = Watched(partial(parse_key_file, path), path) if path else RemoteKeys(url)
    return JwtVerifier(keys, settings.jwt_issuer or None, settings.jwt_audience)
