"""Each operation as a job: the request to send, and how to read its reply."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Generic, TypeVar

import jiter
from google.protobuf.message import Message
from grpc import StatusCode

from toolcar.v1 import context_pb2
from toolcar.v1 import service_pb2 as pb
from toolcar_client import _encoding, _verdicts
from toolcar_client._errors import RequestRefused, ToolError
from toolcar_client._values import (
    Arguments,
    Call,
    Document,
    Outcome,
    Repair,
    TokensByPart,
    ToolInfo,
    ToolList,
    Trimmed,
    Turn,
)

T = TypeVar("T")


@dataclass(slots=True, eq=False)
class Job(Generic[T]):
    method: str
    request: Any
    read: Callable[[Any, Any], T]
    metadata: Mapping[str, str] = field(default_factory=dict)
    # The response message, or the exception that stands for it.
    reply: Any = None
    # What the client sleeps on until there is a reply.
    waiter: Any = None
    # When to stop waiting for the sidecar to come up, on the monotonic clock.
    expires: float = 0.0
    id: int = 0

    def result(self) -> T:
        return self.read(self.request, self.reply)


def call(
    name: str,
    arguments: Arguments,
    call_id: str,
    run_id: str,
    timeout: float | None,
    idempotency_key: str,
    context: Mapping[str, str] | None,
) -> Job[Outcome]:
    trace = _encoding.trace_context()
    request = pb.CallToolRequest(
        name=_encoding.text(name),
        arguments_json=_encoding.arguments_json(arguments),
        call_id=_encoding.text(call_id or ""),  # Gemini's calls may have None for an id.
        traceparent=trace.get("traceparent"),
        tracestate=trace.get("tracestate"),
        **_encoding.settings(run_id, timeout, idempotency_key, context),
    )
    return Job("CallTool", request, _read_call)


def batch(calls: Iterable[Call]) -> Job[list[Outcome]]:
    request = pb.BatchCallToolsRequest()
    for each in calls:
        if not isinstance(each, Call):
            raise TypeError(f"batch takes toolcar_client.Call values, not {type(each).__name__}")
        request.calls.append(call(**vars(each)).request)
    return Job("BatchCallTools", request, _read_batch)


def list_tools(format: str, query: str, limit: int | None) -> Job[ToolList]:
    request = pb.ListToolsRequest(format=format, query=_encoding.text(query), limit=limit)
    return Job("ListTools", request, _read_tools)


def run_turn(
    format: str,
    response: object,
    run_id: str,
    timeout: float | None,
    context: Mapping[str, str] | None,
    idempotency_key: str,
) -> Job[Turn]:
    request = pb.RunTurnRequest(
        format=format,
        response_json=_encoding.response_json(response),
        **_encoding.settings(run_id, timeout, idempotency_key, context),
    )
    return Job("RunTurn", request, _read_turn, _encoding.trace_context())


def trim_context(
    format: str,
    messages: object,
    max_tokens: int | None,
    keep_last_turns: int | None,
    system: str,
    keep_last_thinking: bool,
) -> Job[Trimmed]:
    # The sidecar would read zero as no budget at all.
    if max_tokens is not None and max_tokens < 1:
        raise ValueError(f"max_tokens must be at least 1, or None, and is {max_tokens}.")
    blobs: dict[str, bytes] = {}
    request = context_pb2.TrimContextRequest(
        format=format,
        messages_json=_encoding.messages_json(messages, blobs),
        max_tokens=max_tokens,
        keep_last_turns=keep_last_turns,
        system=_encoding.text(system),
        keep_last_thinking=keep_last_thinking,
    )
    return Job("TrimContext", request, partial(_read_trimmed, blobs))


def store_document(text: str, title: str) -> Job[Document]:
    request = context_pb2.StoreDocumentRequest(
        text=_encoding.text(text), title=_encoding.text(title)
    )
    return Job("StoreDocument", request, _read_document)


def _read_call(request: pb.CallToolRequest, reply: pb.CallToolResponse | Exception) -> Outcome:
    if isinstance(reply, RequestRefused) and reply.status is StatusCode.RESOURCE_EXHAUSTED:
        reply = _verdicts.too_large()
    if isinstance(reply, ToolError):
        return Outcome(_verdicts.content(reply), reply, call_id=request.call_id)
    return _outcome(_answered(reply))


def _read_batch(
    request: pb.BatchCallToolsRequest, reply: pb.BatchCallToolsResponse | Exception
) -> list[Outcome]:
    if isinstance(reply, ToolError):
        return [_read_call(call, reply) for call in request.calls]
    return [_outcome(result) for result in _answered(reply).results]


def _read_tools(_: Message, reply: pb.ListToolsResponse | Exception) -> ToolList:
    response = _answered(reply)
    tools = [
        ToolInfo(t.name, t.description, t.timeout.ToNanoseconds() / 1e9, t.idempotency_level, t.rpc)
        for t in response.tools
    ]
    return ToolList(tools, jiter.from_json(response.definitions_json.encode()))


def _read_turn(_: Message, reply: pb.RunTurnResponse | Exception) -> Turn:
    response = _answered(reply)
    messages = jiter.from_json(response.messages_json.encode())
    outcomes = [_outcome(result) for result in response.results]
    return Turn(messages, outcomes, response.run_id, response.cut_off)


def _read_trimmed(
    blobs: Mapping[str, bytes], _: Message, reply: context_pb2.TrimContextResponse | Exception
) -> Trimmed:
    response = _answered(reply)
    messages = jiter.from_json(response.messages_json.encode())
    before, after = (
        TokensByPart(*(getattr(parts, name) for name in TokensByPart._fields))
        for parts in (response.parts_before, response.parts_after)
    )
    return Trimmed(
        _encoding.with_blobs(messages, blobs) if blobs else messages,
        response.messages_json,
        response.fits,
        response.tokens_before,
        response.tokens_after,
        before,
        after,
        response.digested_results,
        response.dropped_turns,
        list(response.warnings),
    )


def _read_document(_: Message, reply: context_pb2.StoreDocumentResponse | Exception) -> Document:
    response = _answered(reply)
    return Document(*(getattr(response, name) for name in Document._fields))


def _answered(reply: T | Exception) -> T:
    if isinstance(reply, Exception):
        raise reply
    return reply


def _outcome(response: pb.CallToolResponse) -> Outcome:
    return Outcome(
        response.content,
        ToolError(response.error) if response.HasField("error") else None,
        [Repair(repair.kind, repair.field) for repair in response.repairs],
        response.call_id,
        response.whole_json,
    )
