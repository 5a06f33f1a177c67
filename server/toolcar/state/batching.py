"""Lets many requests share one flush to disk, or one round trip to a server."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Generic, TypeVar

from toolcar.state.store import StoreUnavailable

Request = TypeVar("Request")

# The calls of a batch all wake at once, so this also bounds how long they hold the event loop.
_MAX_BATCH = 180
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
        self._queue: deque[tuple[Request, asyncio.Future[Any]]] = deque()
        self._serving: asyncio.Task[None] | None = None

    def ask(self, request: Request) -> asyncio.Future[Any]:
        """If the answer is cancelled before the request's turn, the request is dropped."""
        answer = self._loop.create_future()
        if len(self._queue) >= _MAX_QUEUED:
            answer.set_exception(StoreUnavailable(f"{self._backend} is not keeping up"))
            return answer
        self._queue.append((request, answer))
        if not self._serving or self._serving.done():
            self._serving = self._loop.create_task(self._serve_all())
        return answer

    async def aclose(self) -> None:
        """Wait for what has been asked."""
        if self._serving:
            await self._serving

    async def _serve_all(self) -> None:
        while self._queue:
            taken = [self._queue.popleft() for _ in range(min(len(self._queue), _MAX_BATCH))]
            if batch := [(request, answer) for request, answer in taken if not answer.done()]:
                await self._serve_batch(batch)

    async def _serve_batch(self, batch: list[tuple[Request, asyncio.Future[Any]]]) -> None:
        try:
            results = await self._serve([request for request, _ in batch])
        except Exception as error:
            results = [error] * len(batch)
        for (_, answer), result in zip(batch, results, strict=True):
            if not answer.done():
                failed = isinstance(result, Exception)
                (answer.set_exception if failed else answer.set_result)(result)
