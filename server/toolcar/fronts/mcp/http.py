"""Streamable HTTP: the SDK's transport on uvicorn, in the sidecar's own event loop."""

import asyncio
import contextlib
import math
import re
import socket
import ssl
from collections.abc import Callable
from typing import Any

import uvicorn
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from toolcar.access.opening import Access
from toolcar.core import log
from toolcar.core.failure import SetupError
from toolcar.core.settings import MIB, Limits
from toolcar.fronts.mcp.endpoint import Endpoint, Link
from toolcar.fronts.mcp.settings import McpSettings
from toolcar.fronts.mcp.shortcut import Shortcut
from toolcar.fronts.mcp.tools import ToolServer

_HOST = re.compile(r"([\w.-]+|\[[0-9a-fA-F:.]+\])(:\d+)?", re.ASCII)
# Longer than clients and load balancers keep an idle connection, so that they are the ones to
# close it. A call that met a closing connection could not safely be sent again.
_KEEP_ALIVE_SECONDS = 620
_HTTP2_PREFACE = b"PRI * HTTP/2.0"
_MAX_HEADER_BYTES = 128 * 1024


class HttpTransport:
    def __init__(
        self, tools: ToolServer, settings: McpSettings, access: Access, limits: Limits
    ) -> None:
        # Well above the limit on arguments, so that too much of them gets a typed error.
        max_bytes = 4 * max(limits.max_argument_bytes, MIB)
        self._host, self._port = _split(settings.mcp_listen or "")
        self._manager = StreamableHTTPSessionManager(
            tools.sdk,
            json_response=True,
            stateless=True,
            # The endpoint has applied the limit. Sealing then at worst doubles the arguments.
            max_request_body_size=3 * max_bytes,
        )
        sdk, hosts = self._manager.handle_request, [self._host, *_further_hosts(settings)]
        tls = access.tls.http_context() if access.tls else None
        config = uvicorn.Config(
            Endpoint(Shortcut(tools), sdk, access.identify, hosts, max_bytes),
            interface="asgi3",
            http=_Connection,
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            ssl_context_factory=(lambda *_: tls) if tls else None,
        )
        self._server = _Server(config)

    async def start(self, on_closed: Callable[[], object]) -> str:
        family = socket.AF_INET6 if ":" in self._host else socket.AF_INET
        try:
            listener = socket.create_server(
                (self._host.strip("[]"), self._port),
                family=family,
                dualstack_ipv6=self._host == "[::]",
            )
        except (OSError, ValueError):
            raise SetupError(
                f"cannot serve MCP on {self._host}:{self._port}: it is in use, or is not an address"
                " of this machine. Choose another."
            ) from None
        self._serving = asyncio.create_task(self._serve(listener))
        return f"{self._host}:{listener.getsockname()[1]}"

    async def announce_change(self) -> None:
        """Without a session there is no stream to say it on, other than a subscription."""

    async def drain(self, seconds: float) -> None:
        self._server.config.timeout_graceful_shutdown = math.ceil(seconds)
        self._server.should_exit = True
        await self._serving

    async def _serve(self, listener: socket.socket) -> None:
        async with self._manager.run():
            await self._server.serve([listener])


class _Server(uvicorn.Server):
    def capture_signals(self) -> contextlib.nullcontext[None]:  # type: ignore[override]
        """The signals are the sidecar's."""
        return contextlib.nullcontext()


class _Connection(HttpToolsProtocol):
    """Tells requests what ASGI does not, or only at the cost of a task for each."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._header_bytes = 0
        self._link = Link()

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        tls = transport.get_extra_info("ssl_object")
        if tls and (certificate := tls.getpeercert(True)):
            self._link.certificate = ssl.DER_cert_to_PEM_cert(certificate).encode()
        self.app_state = {Link.__name__: self._link}

    def data_received(self, data: bytes | memoryview) -> None:
        if data[: len(_HTTP2_PREFACE)] == _HTTP2_PREFACE and self.cycle is None:
            log.warning("HTTP/2 on the MCP listener", hint="gRPC clients use --listen's address")
            self.transport.close()
            return
        # The parser has no limit of its own, and holds headers before anyone is authenticated.
        self._header_bytes += len(data)
        super().data_received(data)
        if self._header_bytes > _MAX_HEADER_BYTES:
            self.transport.close()

    def on_body(self, body: bytes) -> None:
        self._header_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._header_bytes = 0
        super().on_message_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self._link.lose()
        super().connection_lost(exc)


def _split(address: str) -> tuple[str, int]:
    found = _HOST.fullmatch(address)
    if not found or not found[2] or found[1] == "unix" or int(found[2][1:]) > 65535:
        raise SetupError(f"cannot serve MCP on `{address}`: write HOST:PORT or stdio")
    return found[1], int(found[2][1:])


def _further_hosts(settings: McpSettings) -> list[str]:
    hosts = settings.mcp_allowed_hosts.replace(",", " ").split()
    for host in hosts:
        if not _HOST.fullmatch(host):
            raise SetupError(
                f"--mcp-allowed-hosts: write `{host}` as HOST or HOST:PORT, with no scheme, path"
                " or wildcard"
            )
    return hosts
