"""Lets many requests share one flush to disk, or one round trip to a server."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Generic, TypeVar

from toolcar.core.settings import MIB
from toolcar.state.store import StoreUnavailable

Request = TypeVar("Request")

# The calls of a batch all wake at once, so this also bounds how long they hold the event loop.
_MAX_BATCH = 180
# A larger request goes alone: what it costs, or fails for, must not befall a whole batch.
_MAX_BATCH_BYTES = MIB
_MAX_QUEUED = 10_000


class Batcher(Generic[Request]):
    """Serves one batch at a time, in order. The requests that arrive meanwhile make the next."""

    def __init__(
        self, serve: Callable[[list[Request]], Awaitable[Sequence[Any]]], backend: str
    ) -> None:
        """`serve` returns an answer or an exception for each request, or raises one for all."""
        self._serve = serve
        self._backend = backend
        self._loop = asyncio.get_running_loop()
        self._queue: deque[tuple[Request, asyncio.Future[Any], int]] = deque()
        self._serving: asyncio.Task[None] | None = None

    def ask(self, request: Request, size: int = 0) -> asyncio.Future[Any]:
        """If the answer is cancelled before the request's turn, the request is dropped."""
        answer = self._loop.create_future()
        if len(self._queue) >= _MAX_QUEUED:
            answer.set_exception(StoreUnavailable(f"{self._backend} is not keeping up"))
            return answer
        self._queue.append((request, answer, size))
        if not self._serving or self._serving.done():
            self._serving = self._loop.create_task(self._serve_all())
        return answer

    async def aclose(self) -> None:
        """Wait for what has been asked."""
        if self._serving:
            await self._serving

    async def _serve_all(self) -> None:
        while self._queue:
            if batch := self._take_batch():
                await self._serve_batch(batch)

    def _take_batch(self) -> list[tuple[Request, asyncio.Future[Any]]]:
        batch: list[tuple[Request, asyncio.Future[Any]]] = []
        room = _MAX_BATCH_BYTES
        while self._queue and len(batch) < _MAX_BATCH:
            request, answer, size = self._queue[0]
            if batch and size > room:
                break
            self._queue.popleft()
            if not answer.done():
                batch.append((request, answer))
                room -= size
        return batch

    async def _serve_batch(self, batch: list[tuple[Request, asyncio.Future[Any]]]) -> None:
        try:
            results = await self._serve([request for request, _ in batch])
        except Exception as error:
            results = [error] * len(batch)
        for (_, answer), result in zip(batch, results, strict=True):
            if not answer.done():
                failed = isinstance(result, Exception)
                (answer.set_exception if failed else answer.set_result)(result)
