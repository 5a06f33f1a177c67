"""Answers the well-formed `tools/call` and `tools/list` of HTTP without the SDK's transport.

For each request that transport builds a session, and for a client from before 2026-07-28 also a
server with three tasks, at several times the cost of the call. The rules are still the SDK's:
what its checks do not pass here is left for it to answer.
"""

import asyncio
import contextlib
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import msgspec
from mcp.server.streamable_http import check_accept_headers
from mcp.shared import inbound
from mcp_types import DEFAULT_NEGOTIATED_VERSION, SERVER_INFO_META_KEY, RequestParams, methods
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS
from msgspec import Raw, Struct
from starlette.requests import Request

from toolcar.fronts.mcp.results import write_listing
from toolcar.fronts.mcp.tools import Sender, ToolServer
from toolcar.providers.turn import NO_ARGUMENTS, argument_text


class _Params(Struct, forbid_unknown_fields=True, rename={"meta": "_meta"}):
    name: str | None = None
    arguments: Raw = NO_ARGUMENTS
    meta: dict[str, Any] = {}


class _Message(Struct, forbid_unknown_fields=True):
    jsonrpc: Literal["2.0"]
    id: int | str
    method: Literal["tools/call", "tools/list"]
    params: _Params = msgspec.field(default_factory=_Params)


class _Accepted(NamedTuple):
    message: _Message
    version: str
    arguments: str


_decode = msgspec.json.Decoder(_Message).decode


class Shortcut:
    def __init__(self, tools: ToolServer) -> None:
        self._tools = tools
        self._stamp = {SERVER_INFO_META_KEY: tools.sdk.server_info_stamp}
        self._listing = lru_cache(maxsize=8)(self._write_listing)

    async def answer(self, request: Request, sender: Sender, body: bytes) -> bytes | None:
        """None if the request is one for the SDK."""
        if not (accepted := _accept(request, body)):
            return None
        message, version, arguments = accepted
        result: Raw | dict[str, Any]
        if message.method == "tools/list":
            exported = await self._tools.export(sender.caller)
            result = await asyncio.to_thread(self._listing, exported, version)
        else:
            name, meta = str(message.params.name), message.params.meta
            written = await self._tools.call(sender, message.id, name, arguments, meta)
            result = self._for_version(message.method, version, written)
        return msgspec.json.encode({"jsonrpc": "2.0", "id": message.id, "result": result})

    def _write_listing(self, exported: str, version: str) -> Raw:
        def shape(tools: list[Any]) -> dict[str, Any]:
            return self._for_version("tools/list", version, listing | {"tools": tools})

        listing = write_listing(exported)
        # One by one: native code that took them all would keep the event loop waiting.
        tools = [shape([tool])["tools"][0] for tool in listing["tools"]]
        return Raw(msgspec.json.encode(shape([]) | {"tools": tools}))

    def _for_version(self, method: str, version: str, result: dict[str, Any]) -> dict[str, Any]:
        result = methods.serialize_server_result(method, version, result)
        if version not in HANDSHAKE_PROTOCOL_VERSIONS:
            result["_meta"] = result.get("_meta", {}) | self._stamp
        return result


def _accept(request: Request, body: bytes) -> _Accepted | None:
    # Decoded as the SDK decodes them, unlike the sender's.
    headers = dict(request.headers.items())
    version = headers.get(inbound.MCP_PROTOCOL_VERSION_HEADER, DEFAULT_NEGOTIATED_VERSION)
    if not (
        request.method == "POST"
        # No header comes twice.
        and len(headers) == len(request.headers)
        and headers.get("content-type", "").partition(";")[0] == "application/json"
        and check_accept_headers(request)[0]
    ):
        return None
    with contextlib.suppress(ValueError, RecursionError):
        message = _decode(body)
        params = {"name": message.params.name, "_meta": message.params.meta}
        if version not in HANDSHAKE_PROTOCOL_VERSIONS:
            envelope = {"method": message.method, "params": params}
            route = inbound.classify_inbound_request(envelope, headers=headers)
            if isinstance(route, inbound.InboundLadderRejection):
                return None
        methods.validate_client_request(message.method, version, params)
        RequestParams.model_validate(params, by_name=False)
        return _Accepted(message, version, argument_text(message.params.arguments))
    return None
