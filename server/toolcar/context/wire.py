"""Answers the requests of ContextService, as bytes, in a side process.

Merely turning ten megabytes into a `str` and back would hold the event loop for 30 ms.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeVar

from google.protobuf.message import DecodeError, Message

from toolcar.context import handles
from toolcar.core.codes import ErrorCode
from toolcar.core.failure import Failure
from toolcar.v1 import context_pb2 as api

M = TypeVar("M", bound=Message)


class Answer(NamedTuple):
    response: bytes
    # What the new handles stand for, and the handles that the request held already.
    to_store: Mapping[str, bytes]
    to_renew: Sequence[str] = ()
    left_out: bool = False


def trim(request: bytes, key: bytes | None) -> Answer:
    """Raises Failure."""
    from toolcar.context.trimming import trimmer
    from toolcar.context.trimming.pieces import TrimRequest

    given = _parse(api.TrimContextRequest(), request)
    done = trimmer.trim(TrimRequest(*(getattr(given, name) for name in TrimRequest._fields)), key)
    response = api.TrimContextResponse(messages_json=done.messages_json, **done.report())
    return Answer(response.SerializeToString(), done.to_store, done.to_renew, done.left_out)


def with_warning(response: bytes, warning: str) -> bytes:
    # Two messages in a row are read as one.
    return response + api.TrimContextResponse(warnings=[warning]).SerializeToString()


def describe_document(request: bytes, key: bytes) -> Answer:
    """Raises Failure."""
    from toolcar.context import documents

    given = _parse(api.StoreDocumentRequest(), request)
    if not (text := given.text).strip():
        raise Failure(ErrorCode.INVALID_ARGUMENTS, "The document has no text.")
    handle = handles.mint(key, content := text.encode(), handles.DOCUMENT)
    outline = documents.describe(text, given.title, handle)
    response = api.StoreDocumentResponse(handle=handle, **outline._asdict())
    return Answer(response.SerializeToString(), {handle: content})


def _parse(message: M, request: bytes) -> M:
    try:
        message.ParseFromString(request)
    except DecodeError:
        problem = f"The request is not a {message.DESCRIPTOR.name}, or its text is not UTF-8."
        raise Failure(ErrorCode.INVALID_ARGUMENTS, problem) from None
    return message
