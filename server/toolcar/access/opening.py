"""Turns the access settings into what the fronts need, and keeps it up to date."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

import grpc

from toolcar.access.callers import parse_callers, sole_caller
from toolcar.access.checks import check_combination, check_listeners
from toolcar.access.exposure import socket_path
from toolcar.access.identity import Identity
from toolcar.access.settings import AccessSettings
from toolcar.access.tls import ServerTls
from toolcar.access.watched import Watched
from toolcar.core import log
from toolcar.core.call import Identify
from toolcar.core.failure import needing_extra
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
    check_combination(settings)
    identity = _identity(settings)
    check_listeners(settings, identity, addresses)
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
