"""The rpcs of `toolcar.v1.ContextService`."""

from collections.abc import Awaitable, Callable
from typing import Any

import grpc
from grpc import StatusCode

from toolcar.context.assembly import LeanContext
from toolcar.core import log
from toolcar.core.call import Caller, Identify
from toolcar.core.codes import SYSTEM, ErrorCode
from toolcar.core.failure import Failure
from toolcar.fronts.grpc.messages import Context, open_envelope

Method = Callable[[Caller, bytes, float], Awaitable[bytes]]

NAME = "toolcar.v1.ContextService"


class ContextService:
    def __init__(self, context: LeanContext, identify: Identify | None) -> None:
        self._lean = context
        self._identify = identify

    def handlers(self) -> dict[str, "grpc.RpcMethodHandler[Any, Any]"]:
        methods = {"TrimContext": self._lean.trim, "StoreDocument": self._lean.store_document}
        return {name: self._handler(method) for name, method in methods.items()}

    def _handler(self, method: Method) -> "grpc.RpcMethodHandler[Any, Any]":
        async def answer(request: bytes, context: Context) -> bytes:
            envelope = await open_envelope(context, self._identify)
            try:
                return await method(envelope.caller, request, envelope.deadline)
            except Failure as failure:
                await context.abort(*_status(failure))

        return grpc.unary_unary_rpc_method_handler(answer)


def _status(failure: Failure) -> tuple[StatusCode, str]:
    if failure.fault is SYSTEM:
        log.error("a context request failed", code=failure.code.name, **failure.log)
        # As RunTurn does. The stock messages speak of a tool, so they are left out.
        detail = failure.message if failure.reason else "The sidecar could not finish this."
        return StatusCode.RESOURCE_EXHAUSTED, f"{failure.code.name}: {detail}"
    is_off = failure.code is ErrorCode.REJECTED
    return StatusCode.UNIMPLEMENTED if is_off else StatusCode.INVALID_ARGUMENT, failure.message
