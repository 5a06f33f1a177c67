"""The connection to Redis or Valkey, which fails at once while the server is known to be down."""

import asyncio
import contextlib
from collections.abc import Sequence
from typing import Any

from redis import RedisError, ResponseError
from redis.asyncio import ConnectionPool, Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from toolcar.core import log
from toolcar.core.failure import SetupError
from toolcar.state.store import StoreSilent, StoreUnavailable

Command = Sequence[str | bytes | int]

SERVER = "the server at --state"
_ANSWER_SECONDS = 3.0
_PROBE_SECONDS = 0.25


class Link:
    """It opens a connection for each `send` that is under way, so senders batch their commands."""

    def __init__(self, url: str) -> None:
        try:
            # No retries: a request that is sent twice could be applied twice.
            self._pool = ConnectionPool.from_url(
                url, socket_timeout=None, retry=Retry(NoBackoff(), 0)
            )
            self._pool.make_connection()  # type: ignore[no-untyped-call]
        except (ValueError, TypeError, RedisError):
            # The error's own text may quote the password.
            raise SetupError(
                "--state is not a valid URL. Write redis://[USER:PASSWORD@]HOST[:PORT][/DB], with"
                " special characters percent-encoded; rediss:// for TLS; or unix:///PATH."
            ) from None
        self._client = Redis(connection_pool=self._pool)
        # Why the server is taken to be down. Empty while it is up.
        self._trouble = ""
        self._watcher = asyncio.create_task(self._watch())

    async def send(self, commands: Sequence[Command]) -> list[Any]:
        """One round trip. A command that the server refuses has a StoreUnavailable for answer."""
        if self._trouble:
            raise StoreUnavailable(self._trouble)
        return await self._exchange(commands)

    async def aclose(self) -> None:
        self._watcher.cancel()
        await asyncio.wait([self._watcher], timeout=1)
        self._trouble = "the sidecar is stopping"
        await self._hang_up(busy_too=True)

    async def _exchange(self, commands: Sequence[Command]) -> list[Any]:
        pipeline = self._client.pipeline(transaction=False)
        for command in commands:
            pipeline.execute_command(*command)
        try:
            async with asyncio.timeout(_ANSWER_SECONDS):
                answers = await pipeline.execute(raise_on_error=False)
        except (RedisError, OSError) as error:
            raise _translated(error) from None
        return [_translated(each) if isinstance(each, RedisError) else each for each in answers]

    async def _ask(self, *command: str) -> Any:
        (answer,) = await self._exchange([command])
        if isinstance(answer, StoreUnavailable):
            raise answer
        return answer

    async def _hang_up(self, *, busy_too: bool) -> None:
        with contextlib.suppress(RedisError, OSError):
            async with asyncio.timeout(_ANSWER_SECONDS):
                await self._pool.disconnect(inuse_connections=busy_too)

    async def _watch(self) -> None:
        checked = False
        while True:
            try:
                await self._ask("PING")
            except StoreUnavailable as error:
                if not self._trouble:
                    log.error("the state store is down; keyed calls are refused", reason=str(error))
                self._trouble, checked = str(error), False
                # The pool would keep each dead socket until a request happened to draw it.
                await self._hang_up(busy_too=False)
            else:
                if self._trouble:
                    log.info("the state store is back")
                self._trouble = ""
                if not checked:
                    checked = True
                    await self._warn_of_losses()
            await asyncio.sleep(_PROBE_SECONDS)

    async def _warn_of_losses(self) -> None:
        with contextlib.suppress(StoreUnavailable):  # INFO may be forbidden.
            facts = await self._ask("INFO")
            if facts.get("maxmemory") and facts.get("maxmemory_policy") != "noeviction":
                hint = "set its maxmemory-policy to noeviction"
                log.warning("the state store may evict idempotency records", hint=hint)
            if facts.get("aof_enabled") == 0:
                hint = "set its appendonly to yes, and appendfsync to always"
                log.warning("a crash of the state store would lose idempotency records", hint=hint)


def _translated(error: Exception) -> StoreUnavailable:
    kind = StoreUnavailable if isinstance(error, ResponseError) else StoreSilent
    # Only the type: the text may quote a request or the URL.
    return kind(f"{SERVER} failed: {type(error).__name__}")
