"""The rpcs of `toolcar.v1.ContextService`."""

from collections.abc import Awaitable
from typing import Any, TypeVar

import grpc
from grpc import StatusCode

from toolcar.context.assembly import LeanContext
from toolcar.context.trimming.pieces import TrimRequest
from toolcar.core import log
from toolcar.core.call import Identify
from toolcar.core.codes import SYSTEM, ErrorCode
from toolcar.core.failure import Failure
from toolcar.fronts.grpc.messages import Context, open_envelope
from toolcar.pipeline.pipeline import Pipeline
from toolcar.v1 import context_pb2 as api

T = TypeVar("T")

NAME = "toolcar.v1.ContextService"


class ContextService:
    def __init__(self, context: LeanContext, pipeline: Pipeline, identify: Identify | None) -> None:
        self._lean = context
        self._identify = identify

    def handlers(self) -> dict[str, "grpc.RpcMethodHandler[Any, Any]"]:
        methods: dict[str, Any] = {"TrimContext": self._trim, "StoreDocument": self._store}
        return {
            name: grpc.unary_unary_rpc_method_handler(
                method,
                getattr(api, f"{name}Request").FromString,
                getattr(api, f"{name}Response").SerializeToString,
            )
            for name, method in methods.items()
        }

    async def _trim(self, request: api.TrimContextRequest, context: Context) -> Any:
        envelope = await open_envelope(context, self._identify)
        wanted = TrimRequest(*(getattr(request, name) for name in TrimRequest._fields))
        trimmed = await _answer(
            context, self._lean.trim(envelope.caller, wanted, envelope.deadline)
        )
        return api.TrimContextResponse(messages_json=trimmed.messages_json, **trimmed.report())

    async def _store(self, request: api.StoreDocumentRequest, context: Context) -> Any:
        envelope = await open_envelope(context, self._identify)
        work = self._lean.store_document(
            envelope.caller, request.text, request.title, envelope.deadline
        )
        handle, outline = await _answer(context, work)
        return api.StoreDocumentResponse(
            handle=handle,
            outline=outline.text,
            prompt=outline.prompt,
            document_tokens=outline.document_tokens,
            prompt_tokens=outline.prompt_tokens,
        )


async def _answer(context: Context, work: Awaitable[T]) -> T:
    try:
        return await work
    except Failure as failure:
        if failure.fault is SYSTEM:
            log.error("a context request failed", code=failure.code.name, **failure.log)
            # As RunTurn does. The stock messages speak of a tool, so they are left out.
            detail = failure.message if failure.reason else "The sidecar could not finish this."
            await context.abort(StatusCode.RESOURCE_EXHAUSTED, f"{failure.code.name}: {detail}")
        is_off = failure.code is ErrorCode.REJECTED
        status = StatusCode.UNIMPLEMENTED if is_off else StatusCode.INVALID_ARGUMENT
        await context.abort(status, failure.message)
