"""Where `list` and `call` go: to a running sidecar, or to a folder that is loaded just for them."""

from __future__ import annotations

import asyncio
import contextlib
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

from cyclopts import Parameter

from toolcar.core.failure import SetupError

if TYPE_CHECKING:
    import grpc

    from toolcar.app.sidecar import Sidecar
    from toolcar.core.tool import Tool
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


def tools_of(folder: Path) -> Sequence[Tool]:
    """A folder's tools by name, to look at and not to call."""

    async def load() -> list[Tool]:
        async with open_folder(folder) as sidecar:
            if absent := [each for each in sidecar.loaded.upstreams if each.incomplete]:
                problem = (
                    f"the upstream `{absent[0].name}` does not answer, so its tools are unknown"
                )
                raise SetupError(f"{absent[0].place()}: {problem}. Start it first.")
            return list(sidecar.pipeline.catalog.tools.values())

    return asyncio.run(load())


def open_folder(
    folder: Path, *, show_values: bool = False
) -> contextlib.AbstractAsyncContextManager[Sidecar]:
    from toolcar.app.settings import Settings
    from toolcar.executors.python.warden_link import WardenLink

    settings = Settings(show_values=show_values)
    warden = WardenLink(settings.workers)
    from toolcar.app.sidecar import open_sidecar
    from toolcar.telemetry.logs import start_logging

    start_logging("text", "info")
    return open_sidecar(folder, settings, warden, serving=False)


@contextlib.asynccontextmanager
async def _connect(target: Target) -> AsyncIterator[AsyncClient]:
    from toolcar.access.callers import checked_token
    from toolcar_client import AsyncClient

    async with contextlib.AsyncExitStack() as stack:
        if target.dir is None:
            token = checked_token(target.token) if target.token else None
            client = AsyncClient(target.address, token=token, credentials=_credentials(target))
        else:
            client = AsyncClient(await _serve_privately(target.dir, stack))
        yield await stack.enter_async_context(client)


def _credentials(target: Target) -> grpc.ChannelCredentials | None:
    import ssl

    import grpc

    from toolcar.access.tls import check_certificates, load_pair

    def certificates(path: Path) -> bytes:
        check_certificates(path, text := read_text(path))
        return text.encode()

    trusted = certificates(target.ca) if target.ca else None
    if target.client_cert is None:
        if target.client_key:
            raise SetupError("--client-key needs --client-cert.")
        return grpc.ssl_channel_credentials(trusted) if trusted else None
    key = target.client_key or target.client_cert
    chain, secret = certificates(target.client_cert), read_text(key).encode()
    load_pair(ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), target.client_cert, key)
    return grpc.ssl_channel_credentials(trusted, secret, chain)


async def _serve_privately(folder: Path, stack: contextlib.AsyncExitStack) -> str:
    sidecar = await stack.enter_async_context(open_folder(folder, show_values=True))
    from toolcar.core.call import Caller
    from toolcar.fronts.grpc.health import Health
    from toolcar.fronts.grpc.server import GrpcFront

    async def as_the_owner(*_: object) -> Caller:
        return Caller(scopes=frozenset().union(*(t.settings.scopes for t in sidecar.loaded.tools)))

    front = GrpcFront(sidecar.pipeline, sidecar.context, Health(), as_the_owner)
    (address,) = await front.start(
        [f"unix:{stack.enter_context(tempfile.TemporaryDirectory())}/s"], None
    )
    stack.push_async_callback(front.drain, 0)
    return address


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise SetupError(f"{path}: {error.strerror}") from None


def read_text(path: Path) -> str:
    try:
        return read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise SetupError(f"{path}: save the file as UTF-8") from None
