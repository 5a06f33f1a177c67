"""Serves every contract rpc as itself."""

from functools import partial
from typing import Any, NoReturn

import grpc
import msgspec
from google.rpc import status_pb2

from toolcar.core.call import Call, Identify
from toolcar.core.codes import MEANINGS, SYSTEM, ErrorCode
from toolcar.core.failure import Failure
from toolcar.fronts.grpc.bursts import Bursts
from toolcar.fronts.grpc.messages import Context, error_message, open_envelope
from toolcar.pipeline.pipeline import Pipeline

# Trailers over 8 KB are lost. The details travel in base64, and the text percent-encoded.
_MAX_DETAIL_BYTES = 3500
_MAX_TEXT_BYTES = 500
_CONTEXT_KEY = "toolcar-context-bin"


class TypedRpcs:
    def __init__(self, pipeline: Pipeline, bursts: Bursts, identify: Identify | None) -> None:
        self._bursts = bursts
        self._pipeline = pipeline
        self._identify = identify

    def handler(self, rpc: str) -> "grpc.RpcMethodHandler[Any, Any] | None":
        """Looked up for each rpc that arrives, so that a reload can add and remove them."""
        if tool := self._pipeline.catalog.rpcs.get(rpc):
            return grpc.unary_unary_rpc_method_handler(partial(self._call, tool.name))
        return None

    async def _call(self, name: str, request: bytes, context: Context) -> bytes:
        envelope = await open_envelope(context, self._identify)
        call = envelope.call(name, request)
        call.run_id = envelope.metadata.get("toolcar-run-id", "")
        call.idempotency_key = envelope.metadata.get("toolcar-idempotency-key", "")
        if _CONTEXT_KEY in envelope.metadata:
            try:
                call.context = msgspec.json.decode(
                    envelope.metadata[_CONTEXT_KEY], type=dict[str, str]
                )
            except ValueError:
                reason = f"The metadata {_CONTEXT_KEY} must be a JSON object of strings."
                call.refusal = Failure(ErrorCode.MISSING_CONTEXT, reason)
        outcome = await self._bursts.run(call)
        if outcome.failure:
            await _abort(context, call, outcome.failure, outcome.fallback_reply)
        return outcome.content


async def _abort(context: Context, call: Call, failure: Failure, fallback_reply: str) -> NoReturn:
    error = error_message(failure, fallback_reply)
    if failure.fault is SYSTEM and call.resolved and call.tool.fallback:
        error.fallback_json = call.tool.fallback.decode()
    while error.ByteSize() > _MAX_DETAIL_BYTES and len(error.violations) > 1:
        del error.violations[-1]
        error.message = f"{failure.message} {len(error.violations)} violations are listed."
    for name in ("fallback_json", "violations", "message", "reason", "fallback_reply"):
        if error.ByteSize() > _MAX_DETAIL_BYTES:
            error.ClearField(name)

    faults = "; ".join(f"{field} {message}".strip() for field, _, message in failure.violations)
    text = f"{failure.code.name}: {failure.message} {faults}".strip()
    text = text.encode()[:_MAX_TEXT_BYTES].decode(errors="ignore")
    code = grpc.StatusCode[MEANINGS[failure.code].grpc_status]
    status = status_pb2.Status(code=code.value[0], message=text)
    status.details.add().Pack(error)
    await context.abort(code, text, (("grpc-status-details-bin", status.SerializeToString()),))
