"""The ASGI application at /mcp: who may ask, and which call a cancellation means.

It keeps no sessions, so any replica can answer any request, also after a restart.
"""

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import msgspec
from mcp.server.transport_security import TransportSecurityMiddleware, TransportSecuritySettings
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from toolcar.core.call import ANONYMOUS, Call, Caller, Identify
from toolcar.core.codes import SYSTEM
from toolcar.core.failure import Failure
from toolcar.fronts.mcp.arguments import seal
from toolcar.fronts.mcp.shortcut import Shortcut
from toolcar.fronts.mcp.tools import Sender

_SESSION = "mcp-session-id"
_LOOPBACK = ("localhost", "127.0.0.1", "[::1]")
_INVALID_REQUEST = -32600


@dataclass(slots=True)
class Link:
    """One connection, under this class's name in the `state` of its requests' scopes."""

    # The client's verified certificate, in PEM form.
    certificate: bytes = b""
    calls: set[Call] = field(default_factory=set)
    lost: bool = False

    def lose(self) -> None:
        self.lost = True
        for call in self.calls:
            call.cancel()


class _Refusal(Exception):
    def __init__(self, status: int, text: str, headers: Mapping[str, str] | None = None) -> None:
        error = {"jsonrpc": "2.0", "id": None, "error": {"code": _INVALID_REQUEST, "message": text}}
        self.response = JSONResponse(error, status, headers)


class Endpoint:
    def __init__(
        self,
        shortcut: Shortcut,
        sdk: ASGIApp,
        identify: Identify | None,
        hosts: Sequence[str],
        max_bytes: int,
    ) -> None:
        self._shortcut = shortcut
        self._sdk = sdk
        self._identify = identify
        self._max_bytes = max_bytes
        names = [form for host in (*_LOOPBACK, *hosts) for form in (host, f"{host}:*")]
        origins = [f"{scheme}://{name}" for name in names for scheme in ("http", "https")]
        self._security = TransportSecurityMiddleware(
            TransportSecuritySettings(allowed_hosts=names, allowed_origins=origins)
        )
        # By session, caller and request id.
        self._cancellable: dict[tuple[str, str, object], Call] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, link = Request(scope, receive), scope["state"][Link.__name__]
        headers = {key.decode(): value.decode(errors="replace") for key, value in scope["headers"]}
        try:
            await self._check_address(request)
            caller = await self._authenticate(headers, link)
            body = await self._read(request)
        except _Refusal as refusal:
            return await refusal.response(scope, receive, send)
        except ClientDisconnect:
            return None
        # Before 2026-07-28 a client cancels by request id, and all clients count from zero. So
        # each is given a session id, whose one use is to tell their request ids apart.
        session = headers.get(_SESSION, "")
        sender = Sender(caller, headers, partial(self._watch, link, session))
        if answer := await self._shortcut.answer(request, sender, body):
            return await Response(answer, media_type="application/json")(scope, receive, send)
        method, body = seal(body)
        if method == "initialize":
            send = partial(_send_with_session, send)
        elif method == "notifications/cancelled":
            self._cancel(session, caller, body)
        scope[Sender.__name__] = sender
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        return await self._sdk(scope, replay, send)

    async def _check_address(self, request: Request) -> None:
        if refusal := await self._security.validate_request(request):
            header = "Origin" if refusal.status_code == 403 else "Host"
            text = f"This {header} is not allowed. To allow it, add it to --mcp-allowed-hosts."
            raise _Refusal(refusal.status_code, text)
        if request.scope["path"] not in ("/mcp", "/mcp/"):
            raise _Refusal(404, "MCP is served at /mcp.")

    async def _authenticate(self, headers: Mapping[str, str], link: Link) -> Caller:
        if self._identify is None:
            return ANONYMOUS
        try:
            return await self._identify(headers.get("authorization", ""), link.certificate)
        except Failure as failure:
            text = f"{failure.code.name}: {failure.message}"
            if failure.fault is SYSTEM:  # A 401 would have the client throw a good token away.
                raise _Refusal(503, text) from None
            raise _Refusal(401, text, {"www-authenticate": "Bearer"}) from None

    async def _read(self, request: Request) -> bytes:
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > self._max_bytes:
                raise _Refusal(413, f"The request is over {self._max_bytes} bytes. Send less.")
        return bytes(body)

    @contextlib.contextmanager
    def _watch(self, link: Link, session: str, call: Call, request_id: object) -> Iterator[None]:
        key = session, call.caller.id, request_id
        if session:
            self._cancellable[key] = call
        link.calls.add(call)
        if link.lost:
            call.cancel()
        try:
            yield
        finally:
            link.calls.discard(call)
            self._cancellable.pop(key, None)

    def _cancel(self, session: str, caller: Caller, body: bytes) -> None:
        with contextlib.suppress(ValueError, LookupError, TypeError):
            request_id = msgspec.json.decode(body)["params"]["requestId"]
            self._cancellable[session, caller.id, request_id].cancel()


async def _send_with_session(send: Send, message: Message) -> None:
    if message["type"] == "http.response.start":
        header = _SESSION.encode(), os.urandom(16).hex().encode()
        message["headers"] = [*message["headers"], header]
    await send(message)
