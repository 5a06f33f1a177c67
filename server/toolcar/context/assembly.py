"""The one way in: the budget step, the built-in tool, trimming and documents."""

from collections.abc import Sequence
from functools import partial

from toolcar.context import wire
from toolcar.context.budget import ResultBudget
from toolcar.context.jobs import Jobs
from toolcar.context.reader import Reader
from toolcar.context.settings import ContextSettings
from toolcar.context.shelf import Shelf
from toolcar.core import log
from toolcar.core.call import Caller, Offload, Step
from toolcar.core.codes import ErrorCode
from toolcar.core.failure import Failure
from toolcar.core.tool import Tool
from toolcar.state.store import State, StoreUnavailable

_NOT_STORED = "What was left out could not be stored, so it has no handles: {}."
_EXPIRED = "{} handle(s) in the conversation have expired. Store their documents again, if any."


class LeanContext:
    def __init__(self, settings: ContextSettings, state: State, offload: Offload) -> None:
        self._settings = settings
        self._offload = offload
        self._jobs = Jobs(offload)
        self._shelf = Shelf(state, settings.result_ttl) if settings.handles else None
        self.steps: list[Step] = [ResultBudget(self._shelf, self._jobs)]

    def built_in_tools(self, tools: Sequence[Tool]) -> list[Tool]:
        """Any folder's caller can be given a handle, by a trim if not by a tool."""
        return [Reader(self._shelf, self._offload).tool(tools)] if self._shelf else []

    async def trim(self, caller: Caller, request: bytes, deadline: float) -> bytes:
        """From a serialized TrimContextRequest to its response. Raises Failure."""
        self._refuse_too_much(request)
        run = partial(self._jobs.run, wire.trim, request, deadline=deadline)
        if self._shelf is None:
            return (await run(None)).response
        try:
            answer = await run(await self._shelf.key_of(caller))
            expired = await self._shelf.renew(caller, answer.to_renew)
            await self._shelf.put_all(caller, answer.to_store)
            warning = _EXPIRED.format(expired) if expired else None
        except StoreUnavailable as error:
            log.warning("a trimmed history has no handles", reason=str(error))
            answer = await run(None)
            warning = _NOT_STORED.format(error) if answer.left_out else None
        return wire.with_warning(answer.response, warning) if warning else answer.response

    async def store_document(self, caller: Caller, request: bytes, deadline: float) -> bytes:
        """From a serialized StoreDocumentRequest to its response. Raises Failure."""
        if self._shelf is None:
            raise Failure(ErrorCode.REJECTED, "This sidecar stores nothing: it has --no-handles.")
        self._refuse_too_much(request)
        try:
            key = await self._shelf.key_of(caller)
            answer = await self._jobs.run(wire.describe_document, request, key, deadline=deadline)
            await self._shelf.put_all(caller, answer.to_store)
        except StoreUnavailable as error:
            message = f"The document could not be stored: {error}."
            raise Failure(ErrorCode.UPSTREAM_UNAVAILABLE, message, reason="NOT_STORED") from None
        return answer.response

    def _refuse_too_much(self, request: bytes) -> None:
        if len(request) > (limit := self._settings.max_context_bytes):
            message = f"The request is over {limit} bytes. Send less, or raise --max-context-bytes."
            raise Failure(ErrorCode.ARGUMENTS_TOO_LARGE, message)
