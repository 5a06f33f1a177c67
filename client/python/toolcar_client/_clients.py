"""The two clients. They differ only in how a caller sleeps until its job has a reply."""

import _thread
import asyncio
import contextlib
import threading
import weakref
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Self, TypeVar

import grpc

from toolcar_client import _jobs
from toolcar_client._channel import Channel
from toolcar_client._connection import Connection
from toolcar_client._jobs import Job
from toolcar_client._ledger import Jobs
from toolcar_client._values import Arguments, Call, Document, Outcome, ToolList, Trimmed, Turn

T = TypeVar("T")


class _BaseClient(ABC):
    def __init__(
        self,
        address: str = "127.0.0.1:50051",
        *,
        token: str | Callable[[], str] | None = None,
        credentials: grpc.ChannelCredentials | None = None,
        connect_timeout: float = 2.0,
    ) -> None:
        """Make a client of the sidecar at HOST:PORT or unix:PATH. It connects on first use.

        A callable `token` is asked before every request, so it should cache. `connect_timeout`
        is how many seconds a request waits for the sidecar to come up.
        """
        self._token = token
        self._connection = Connection(Channel(address, credentials), connect_timeout, self._wake)
        # On a new thread, because the collector may run on one that `close` has to wait for.
        weakref.finalize(self, _thread.start_new_thread, self._connection.close, ()).atexit = False

    def _submit(self, job: Job[Any]) -> None:
        self._connection.submit(job, self._token() if callable(self._token) else self._token)

    @staticmethod
    @abstractmethod
    def _wake(jobs: Jobs) -> None: ...


class Client(_BaseClient):
    """Calls tools and blocks until they answer. Share one between threads."""

    def call(
        self,
        name: str,
        arguments: Arguments = None,
        *,
        call_id: str = "",
        run_id: str = "",
        timeout: float | None = None,
        idempotency_key: str = "",
        context: Mapping[str, str] | None = None,
    ) -> Outcome:
        """Run one tool, given a dict or the model's raw text. A failure is an Outcome too."""
        return self._run(
            _jobs.call(name, arguments, call_id, run_id, timeout, idempotency_key, context)
        )

    def batch(self, calls: Iterable[Call]) -> list[Outcome]:
        """Run calls side by side, and return their outcomes in the same order."""
        return self._run(_jobs.batch(calls))

    def list_tools(
        self, format: str = "json-schema", *, query: str = "", limit: int | None = None
    ) -> ToolList:
        """Describe the tools in a provider's format: all, or those that best fit `query`."""
        return self._run(_jobs.list_tools(format, query, limit))

    def run_turn(
        self,
        format: str,
        response: object,
        *,
        run_id: str = "",
        timeout: float | None = None,
        context: Mapping[str, str] | None = None,
        idempotency_key: str = "",
    ) -> Turn:
        """Run the tool calls in a provider's response: its SDK's object, a dict or JSON text."""
        return self._run(
            _jobs.run_turn(format, response, run_id, timeout, context, idempotency_key)
        )

    def trim_context(
        self,
        format: str,
        messages: object,
        *,
        max_tokens: int | None = None,
        keep_last_turns: int | None = None,
        system: str = "",
        keep_last_thinking: bool = False,
    ) -> Trimmed:
        """Fit a conversation, as a list or JSON text, into a budget. Keep the original."""
        return self._run(
            _jobs.trim_context(
                format, messages, max_tokens, keep_last_turns, system, keep_last_thinking
            )
        )

    def store_document(self, text: str, *, title: str = "") -> Document:
        """Store a long text, for the model to search and read through `read_result`."""
        return self._run(_jobs.store_document(text, title))

    def close(self) -> None:
        """Hang up. Calls still in flight come back as CANCELLED."""
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _run(self, job: Job[T]) -> T:
        job.waiter = threading.Lock()
        job.waiter.acquire()
        try:
            self._submit(job)
            job.waiter.acquire()
        except BaseException:
            self._connection.cancel(job)
            raise
        return job.result()

    @staticmethod
    def _wake(jobs: Jobs) -> None:
        for job in jobs:
            job.waiter.release()


class AsyncClient(_BaseClient):
    """As `Client`, for asyncio. Cancelling a task cancels its call."""

    async def call(
        self,
        name: str,
        arguments: Arguments = None,
        *,
        call_id: str = "",
        run_id: str = "",
        timeout: float | None = None,
        idempotency_key: str = "",
        context: Mapping[str, str] | None = None,
    ) -> Outcome:
        """See `Client.call`."""
        return await self._run(
            _jobs.call(name, arguments, call_id, run_id, timeout, idempotency_key, context)
        )

    async def batch(self, calls: Iterable[Call]) -> list[Outcome]:
        """See `Client.batch`."""
        return await self._run(_jobs.batch(calls))

    async def list_tools(
        self, format: str = "json-schema", *, query: str = "", limit: int | None = None
    ) -> ToolList:
        """See `Client.list_tools`."""
        return await self._run(_jobs.list_tools(format, query, limit))

    async def run_turn(
        self,
        format: str,
        response: object,
        *,
        run_id: str = "",
        timeout: float | None = None,
        context: Mapping[str, str] | None = None,
        idempotency_key: str = "",
    ) -> Turn:
        """See `Client.run_turn`."""
        return await self._run(
            _jobs.run_turn(format, response, run_id, timeout, context, idempotency_key)
        )

    async def trim_context(
        self,
        format: str,
        messages: object,
        *,
        max_tokens: int | None = None,
        keep_last_turns: int | None = None,
        system: str = "",
        keep_last_thinking: bool = False,
    ) -> Trimmed:
        """See `Client.trim_context`."""
        return await self._run(
            _jobs.trim_context(
                format, messages, max_tokens, keep_last_turns, system, keep_last_thinking
            )
        )

    async def store_document(self, text: str, *, title: str = "") -> Document:
        """See `Client.store_document`."""
        return await self._run(_jobs.store_document(text, title))

    async def close(self) -> None:
        """See `Client.close`."""
        await asyncio.to_thread(self._connection.close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _run(self, job: Job[T]) -> T:
        job.waiter = asyncio.get_running_loop().create_future()
        try:
            self._submit(job)
            await job.waiter
        except asyncio.CancelledError:
            self._connection.cancel(job)
            raise
        return job.result()

    @staticmethod
    def _wake(jobs: Jobs) -> None:
        # One wake-up of the loop for a whole frame of results.
        waiters = defaultdict(list)
        for job in jobs:
            waiters[job.waiter.get_loop()].append(job.waiter)
        for loop, futures in waiters.items():
            with contextlib.suppress(RuntimeError):  # The loop is closed, so nobody waits.
                loop.call_soon_threadsafe(_resolve, futures)


def _resolve(futures: list[asyncio.Future[None]]) -> None:
    for future in futures:
        if not future.done():
            future.set_result(None)
