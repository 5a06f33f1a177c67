"""The connection to Redis or Valkey, which fails at once while the server is known to be down."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from typing import Any

from redis import RedisError, ResponseError
from redis.asyncio import BlockingConnectionPool, Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from toolcar.core import log
from toolcar.core.failure import SetupError
from toolcar.state.store import StoreSilent, StoreUnavailable

_ANSWER_SECONDS = 3.0
_PROBE_SECONDS = 0.25
_CONNECTIONS = 32


class Link:
    def __init__(self, url: str) -> None:
        try:
            pool = BlockingConnectionPool.from_url(
                url,
                max_connections=_CONNECTIONS,
                timeout=None,
                socket_timeout=None,
                # A request that is sent twice could be applied twice.
                retry=Retry(NoBackoff(), 0),
            )
            pool.make_connection()  # type: ignore[no-untyped-call]
        except (ValueError, TypeError, RedisError):
            # The error's own text may quote the password.
            raise SetupError(
                "--state is not a valid URL. Write redis://[USER:PASSWORD@]HOST[:PORT][/DB], with"
                " special characters percent-encoded; rediss:// for TLS; or unix:///PATH."
            ) from None
        self.client = Redis.from_pool(pool)
        # Why the server is taken to be down. Empty while it is up.
        self.trouble = ""
        self._watcher = asyncio.create_task(self._watch())

    async def ask(self, request: Callable[[], Awaitable[Any]]) -> Any:
        if self.trouble:
            raise StoreUnavailable(self.trouble)
        return await self._send(request)

    async def aclose(self) -> None:
        self._watcher.cancel()
        await asyncio.wait([self._watcher], timeout=1)
        with contextlib.suppress(StoreUnavailable):
            await self._send(self.client.aclose)

    async def _send(self, request: Callable[[], Awaitable[Any]]) -> Any:
        try:
            async with asyncio.timeout(_ANSWER_SECONDS):
                return await request()
        except (RedisError, OSError) as error:
            # Only the type: the text may quote a request or the URL.
            answered = isinstance(error, ResponseError)
            kind = StoreUnavailable if answered else StoreSilent
            raise kind(f"the server at --state failed: {type(error).__name__}") from None

    async def _watch(self) -> None:
        checked = False
        while True:
            try:
                await self._send(self.client.ping)
            except StoreUnavailable as error:
                if not self.trouble:
                    log.error("the state store is down; keyed calls are refused", reason=str(error))
                self.trouble, checked = str(error), False
            else:
                if self.trouble:
                    log.info("the state store is back")
                self.trouble = ""
                if not checked:
                    checked = True
                    await self._warn_of_eviction()
            await asyncio.sleep(_PROBE_SECONDS)

    async def _warn_of_eviction(self) -> None:
        with contextlib.suppress(StoreUnavailable):  # INFO may be forbidden.
            memory = await self._send(lambda: self.client.info("memory"))
            if memory.get("maxmemory") and memory.get("maxmemory_policy") != "noeviction":
                hint = "set its maxmemory-policy to noeviction"
                log.warning("the state store may evict idempotency records", hint=hint)
