"""The one way in: the budget step, the built-in tool, trimming and documents."""

from collections.abc import Sequence

from toolcar.context import documents, handles
from toolcar.context.budget import ResultBudget
from toolcar.context.jobs import Jobs
from toolcar.context.reader import Reader
from toolcar.context.settings import ContextSettings
from toolcar.context.shelf import Shelf
from toolcar.context.trimming.pieces import Trimmed, TrimRequest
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

    async def trim(self, caller: Caller, request: TrimRequest, deadline: float) -> Trimmed:
        """Raises Failure."""
        from toolcar.context.trimming.trimmer import trim

        self._refuse_too_much(request.messages_json, request.system)
        if self._shelf is None:
            return await self._jobs.run(trim, request, None, deadline=deadline)
        try:
            key = await self._shelf.key_of(caller)
            trimmed = await self._jobs.run(trim, request, key, deadline=deadline)
            if expired := await self._shelf.renew(caller, trimmed.to_renew):
                trimmed.warnings.append(_EXPIRED.format(expired))
            await self._shelf.put_all(caller, trimmed.to_store)
        except StoreUnavailable as error:
            log.warning("a trimmed history has no handles", reason=str(error))
            trimmed = await self._jobs.run(trim, request, None, deadline=deadline)
            if trimmed.digested_results or trimmed.dropped_turns:
                trimmed.warnings.append(_NOT_STORED.format(error))
        return trimmed

    async def store_document(
        self, caller: Caller, text: str, title: str, deadline: float
    ) -> tuple[str, documents.Outline]:
        """Return its handle and outline. Raises Failure."""
        if self._shelf is None:
            raise Failure(ErrorCode.REJECTED, "This sidecar stores nothing: it has --no-handles.")
        self._refuse_too_much(text)
        if not text or text.isspace():
            raise Failure(ErrorCode.INVALID_ARGUMENTS, "The document has no text.")
        content = text.encode()
        try:
            handle = await self._shelf.put(caller, content, handles.DOCUMENT)
        except StoreUnavailable as error:
            message = f"The document could not be stored: {error}."
            raise Failure(ErrorCode.UPSTREAM_UNAVAILABLE, message, reason="NOT_STORED") from None
        job = self._jobs.run(documents.describe, content, title, handle, deadline=deadline)
        return handle, await job

    def _refuse_too_much(self, *texts: str) -> None:
        limit, size = self._settings.max_context_bytes, sum(map(len, texts))
        if limit // 4 < size <= limit:
            size = sum(len(text) if text.isascii() else len(text.encode()) for text in texts)
        if size > limit:
            message = f"The text is over {limit} bytes. Send less, or raise --max-context-bytes."
            raise Failure(ErrorCode.ARGUMENTS_TOO_LARGE, message)
