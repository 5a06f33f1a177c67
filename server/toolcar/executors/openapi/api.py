"""The pooled connections to one API. Nothing is followed, repeated or remembered."""

import asyncio
import contextlib
import ipaddress
import ssl
import time
import urllib.request
from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from typing import Any

import aiohttp
from aiohttp.connector import Connection
from multidict import CIMultiDict
from yarl import URL

from toolcar.core.call import Call
from toolcar.core.codes import UNKNOWN, ErrorCode
from toolcar.core.failure import Failure
from toolcar.core.settings import MIB
from toolcar.executors.openapi.replies import Reply
from toolcar.executors.openapi.requests import Request
from toolcar.executors.openapi.statuses import failure_of
from toolcar.executors.remote import trace_headers, unreachable
from toolcar.shaping import BadResult

# Shorter than the five seconds after which Node, Uvicorn and Apache close an idle connection.
_IDLE_SECONDS = 4.0
# A security policy or a cookie may be longer than the 8 KB that aiohttp allows.
_MAX_HEADER_BYTES = 64 * 1024

# Each request has a task of its own.
_call: ContextVar[Call] = ContextVar("call")


class _Connector(aiohttp.TCPConnector):
    """Marks the moment from which a request may have left."""

    async def connect(self, *arguments: Any, **options: Any) -> Connection:
        try:
            connection = await super().connect(*arguments, **options)
        except (aiohttp.ClientError, OSError) as error:
            hint = "no connection to the upstream's `base_url`"
            raise unreachable(hint=hint, exception=type(error).__name__) from None
        _call.get().started = time.monotonic()
        return connection


async def _once(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """aiohttp would send a GET, PUT or DELETE again if it saw that its connection was lost."""
    try:
        return await send(request)
    except (aiohttp.ClientError, OSError) as error:
        raise _lost(error) from None


class Api:
    def __init__(
        self,
        base_url: URL,
        headers: Mapping[str, str],
        query: Sequence[str],
        tls: ssl.SSLContext | None,
        max_reply_bytes: int,
    ) -> None:
        self._base = str(base_url).rstrip("/")
        self._headers = headers
        self._query = query
        self._max_reply_bytes = max_reply_bytes
        self._session = aiohttp.ClientSession(
            # Each tool's `max_concurrency` is the limit, so that none starves the others.
            connector=_Connector(limit=0, ssl=tls or True, keepalive_timeout=_IDLE_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(total=None),
            middlewares=[_once],
            proxy=_proxy_for(base_url),
            headers={"User-Agent": "toolcar"},
            max_field_size=_MAX_HEADER_BYTES,
        )

    async def send(self, call: Call, method: str, accept: str, request: Request) -> Reply:
        """Cancelling this closes the connection."""
        _call.set(call)
        query = "&".join([*request.query, *self._query])
        url = URL(f"{self._base}{request.path}{'?' if query else ''}{query}", encoded=True)
        headers = CIMultiDict({"Accept": accept, **trace_headers(call), **request.headers})
        cookies = headers.get("Cookie")
        headers.update(self._headers)
        if cookies and headers["Cookie"] != cookies:
            headers["Cookie"] += f"; {cookies}"
        try:
            async with self._session.request(
                method, url, headers=headers, data=request.body, allow_redirects=False
            ) as response:
                if not 200 <= response.status < 300:
                    raise failure_of(response.status, response.headers.get("Retry-After", ""))
                body = b"" if method == "HEAD" else await self._read(response)
        except (aiohttp.ClientError, OSError) as error:
            raise _lost(error) from None
        return Reply(response.status, response.content_type, response.charset, body)

    async def close(self) -> None:
        await self._session.close()

    async def _read(self, response: aiohttp.ClientResponse) -> bytes:
        chunks, size, limit = [], 0, self._max_reply_bytes
        if (response.content_length or 0) <= limit:
            # Counted after decompression.
            while size <= limit and (chunk := await response.content.readany()):
                chunks.append(chunk)
                size += len(chunk)
                if len(chunks) > 1:
                    await asyncio.sleep(0)  # Unpacking what has arrived would never yield.
            if size <= limit:
                return await _join(chunks, size)
        response.close()
        raise BadResult(
            f"is over {limit} bytes; ask for less, or raise --max-result-bytes"
        ).failure()


async def _join(chunks: list[bytes], size: int) -> bytes:
    """`join` lets other threads run while it copies a mebibyte or more."""
    return b"".join(chunks) if size < MIB else await asyncio.to_thread(b"".join, chunks)


def _lost(error: Exception) -> Failure:
    log = {"exception": type(error).__name__}
    return Failure(ErrorCode.UPSTREAM_UNAVAILABLE, execution=UNKNOWN, log=log)


def _proxy_for(url: URL) -> str | None:
    """As curl reads the environment, but a server on this machine is never sought elsewhere."""
    host = url.host or ""
    with contextlib.suppress(ValueError):
        if host == "localhost" or ipaddress.ip_address(host).is_loopback:
            return None
    proxy = urllib.request.getproxies().get(url.scheme)
    if not proxy or urllib.request.proxy_bypass(f"{host}:{url.port}"):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"
