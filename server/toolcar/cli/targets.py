"""Where `list` and `call` go: to a running sidecar, or to a folder that is loaded just for them."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

from cyclopts import Parameter

from toolcar.cli.files import read_text
from toolcar.core.failure import SetupError

if TYPE_CHECKING:
    import grpc

    from toolcar_client import AsyncClient

T = TypeVar("T")


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Target:
    address: str = "127.0.0.1:50051"
    """A running sidecar, as HOST:PORT or unix:PATH."""
    dir: Annotated[Path | None, Parameter(allow_config=False)] = None
    """A tool folder, in place of a sidecar. Exceptions are shown in full."""
    token: Annotated[str | None, Parameter(show_default=False)] = None
    """A bearer token for the sidecar."""
    ca: Path | None = None
    """Connect with TLS, and trust the certificates in this PEM file."""
    client_cert: Path | None = None
    """Connect with TLS, and show this PEM certificate."""
    client_key: Path | None = None
    """The private key of --client-cert, if it is not in that file."""


def use_client(target: Target, work: Callable[[AsyncClient], Awaitable[T]]) -> T:
    from toolcar_client import RequestRefused, ToolError

    async def connect_and_work() -> T:
        async with _connect(target) as client:
            return await work(client)

    try:
        return asyncio.run(connect_and_work())
    except (RequestRefused, ToolError) as error:
        raise SetupError(str(error)) from None


def key_values(pairs: Sequence[str]) -> dict[str, str]:
    """The values of --context."""
    if not all("=" in pair for pair in pairs):
        raise SetupError("--context takes KEY=VALUE")
    return dict(pair.split("=", 1) for pair in pairs)


@contextlib.asynccontextmanager
async def _connect(target: Target) -> AsyncIterator[AsyncClient]:
    from toolcar_client import AsyncClient

    if target.dir is None:
        token, credentials = _token(target), _credentials(target)
        try:
            client = AsyncClient(target.address, token=token, credentials=credentials)
        except ValueError as error:
            raise SetupError(str(error)) from None
        async with client:
            yield client
    else:
        from toolcar.cli.folders import serve_privately

        async with serve_privately(target.dir) as address, AsyncClient(address) as client:
            yield client


def _token(target: Target) -> str | None:
    if not target.token:
        return None
    from toolcar.access.callers import checked_token

    return checked_token(target.token)


def _credentials(target: Target) -> grpc.ChannelCredentials | None:
    if target.client_key and not target.client_cert:
        raise SetupError("--client-key needs --client-cert.")
    if not (target.ca or target.client_cert):
        return None
    import ssl

    import grpc

    from toolcar.access.tls import check_certificates, load_pair

    def certificates(path: Path) -> bytes:
        check_certificates(path, text := read_text(path))
        return text.encode()

    trusted = certificates(target.ca) if target.ca else None
    if target.client_cert is None:
        return grpc.ssl_channel_credentials(trusted)
    key = target.client_key or target.client_cert
    chain, secret = certificates(target.client_cert), read_text(key).encode()
    load_pair(ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), target.client_cert, key)
    return grpc.ssl_channel_credentials(trusted, secret, chain)
