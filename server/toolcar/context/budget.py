"""The step that holds a result to its tool's `max_result_tokens`."""

import asyncio
from collections.abc import Awaitable, Coroutine
from typing import Any, TypeVar

from msgspec import Raw

from toolcar.context import handles
from toolcar.context.jobs import Jobs
from toolcar.context.nodes import Node, compact
from toolcar.context.shelf import Shelf
from toolcar.context.shortening import abridge, envelope, fits, shorten
from toolcar.core import log, redaction, tokens
from toolcar.core.call import Call, Proceed
from toolcar.core.failure import Failure
from toolcar.state.store import StoreUnavailable

T = TypeVar("T")

# Shortening may take this share of the time that is left. The rest is for storing.
_SHORTENING_SHARE = 0.8
# The store gets this long even past the deadline; an answer is due within 50 ms of it.
_STORING_SECONDS = 0.025
# Opening a result of this many bytes on the event loop takes 10 ms at the very worst.
_QUICK_BYTES = 128 * 1024
# The shares of the budget that are tried for it, since marks and escapes take some too.
_HURRIED_SHARES = 0.9, 0.5, 0.25
# A result of no more bytes is cheaper than the note that would stand for it.
_LEAST_BYTES = len(envelope(None, handles.BLANK, brief=True))


class ResultBudget:
    def __init__(self, shelf: Shelf | None, jobs: Jobs) -> None:
        self._shelf = shelf
        self._jobs = jobs
        self._first_key: asyncio.Task[bytes] | None = None
        self._straggler: asyncio.Task[Any] | None = None

    def __call__(self, call: Call, proceed: Proceed) -> Awaitable[bytes]:
        # A page is cut to size where it is made.
        is_page = self._shelf and call.tool.name == handles.READ_RESULT
        return proceed(call) if call.typed or is_page else self._hold(call, proceed)

    async def _hold(self, call: Call, proceed: Proceed) -> bytes:
        result, budget = await proceed(call), call.tool.settings.max_result_tokens
        # No token is shorter than a byte.
        if len(result) <= budget or len(result) <= _LEAST_BYTES:
            return result
        if self._shelf and not self._first_key:
            # The first key comes from the disk or the network, so it is fetched meanwhile.
            self._first_key = _detached(self._shelf.key_of(call.caller))
        drafts = await self._shorten_in_time(call, result, budget)
        if drafts is None:
            return result
        call.whole_result = result
        with_blank, without_handle = drafts
        handle = await self._store(call, result)
        return (with_blank.replace(handles.BLANK, handle, 1) if handle else without_handle).encode()

    async def _shorten_in_time(
        self, call: Call, result: bytes, budget: int
    ) -> tuple[str, str] | None:
        """The tool has finished, so whatever goes wrong here, its result is delivered."""
        job = _detached(self._jobs.run(_shorten, result, budget))
        await asyncio.wait([job], timeout=max(call.remaining * _SHORTENING_SHARE, 0))
        if job.done():
            try:
                return job.result()
            except Exception as error:
                why = error.log if isinstance(error, Failure) else redaction.describe(error)
                log.warning("a result was cut, not shortened", **why | {"tool": call.tool.name})
        elif self._straggler and not self._straggler.done():
            job.cancel()
        else:
            # Stopping it would end its process, and a hurried tool would never meet a warm one.
            self._straggler = job
        return _hurry(result, budget)

    async def _store(self, call: Call, result: bytes) -> str | None:
        if self._shelf is None:
            return None
        try:
            async with asyncio.timeout(max(call.remaining, _STORING_SECONDS)):
                return await self._shelf.put(call.caller, result)
        except (StoreUnavailable, TimeoutError) as error:
            reason = str(error) or "the call's deadline came first"
            log.warning("a shortened result has no handle", tool=call.tool.name, reason=reason)
            return None


def _detached(work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
    """A task whose failure need not be collected."""
    task = asyncio.create_task(work)
    task.add_done_callback(lambda done: done.cancelled() or done.exception())
    return task


def _shorten(result: bytes, budget: int) -> tuple[str, str] | None:
    """The result with a blank handle and with none, or None if it is best left whole."""
    text = result.decode()
    if fits(text, max(budget, tokens.count(envelope(None, handles.BLANK, brief=True)))):
        return None
    node = Node.parse(result)
    return shorten(node, budget, handles.BLANK), shorten(node, budget, None)


def _hurry(result: bytes, budget: int) -> tuple[str, str]:
    """As `_shorten`, with the budget taken as bytes, so that no tokenizer is needed."""
    if len(result) <= _QUICK_BYTES:
        node = Node(Raw(result))
        for share in _HURRIED_SHARES:
            partial = abridge(node, int(budget * share))
            if len((with_blank := envelope(partial, handles.BLANK)).encode()) <= budget:
                return with_blank, envelope(partial, None)
    return _cut(result, budget, handles.BLANK), _cut(result, budget, None)


def _cut(result: bytes, budget: int, handle: str | None) -> str:
    """The start of the JSON as a string."""
    mark = f"…[the start of {len(result)} bytes of JSON]"
    room = budget - len(envelope(mark, handle).encode())
    if room <= 0:
        return envelope(None, handle, brief=True)
    head = result[:room].decode(errors="ignore")
    # Escaping at most doubles a character, since JSON text has no bare control characters.
    while (excess := len(compact(head).encode()) - 2 - room) > 0:
        head = head[: -(excess + 1) // 2]
    return envelope(head + mark, handle)
