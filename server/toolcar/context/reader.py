"""The built-in tool that reads what stands behind a handle."""

import asyncio
import time
from collections.abc import Sequence
from functools import cache

import jiter

from toolcar.context import handles
from toolcar.context.shelf import Shelf
from toolcar.contracts.json_schema import JsonSchemaContract
from toolcar.core.call import Call, Offload
from toolcar.core.codes import ErrorCode
from toolcar.core.failure import Failure, SetupError
from toolcar.core.settings import ToolSettings
from toolcar.core.tool import Tool
from toolcar.state.store import StoreUnavailable

# A page is as large as the folder's largest result budget, within these bounds.
_PAGE_TOKENS = 200, 4000
# Time for a side process to start cold and search the largest result.
_TIMEOUT_SECONDS = 20.0
_DESCRIPTION = (
    "Reads a shortened result, trimmed history or stored document by its handle."
    " Search it, select a part, or page through it."
)
_EXPIRED = (
    "This handle has expired or is not yours. Check it. If its tool changes nothing,"
    " call that again; otherwise tell the user that the data is gone."
)


class Reader:
    def __init__(self, shelf: Shelf, offload: Offload) -> None:
        self._shelf = shelf
        self._offload = offload

    def tool(self, others: Sequence[Tool]) -> Tool:
        if clash := next((tool for tool in others if tool.name == handles.READ_RESULT), None):
            raise SetupError(
                f"{clash.origin}: `{clash.name}` is the name of a built-in tool. Rename yours."
            )
        least, most = _PAGE_TOKENS
        largest = max((tool.settings.max_result_tokens for tool in others), default=most)
        settings = ToolSettings(
            handles.READ_RESULT,
            timeout=_TIMEOUT_SECONDS,
            idempotency_level="NO_SIDE_EFFECTS",
            max_result_tokens=min(max(largest, least), most),
        )
        return Tool(
            settings.name, _DESCRIPTION, settings, _contract(), self._read, handles.BUILT_IN
        )

    async def _read(self, call: Call) -> bytes:
        from toolcar.context import pages

        assert call.valid_arguments is not None
        given = jiter.from_json(call.valid_arguments)
        call.started = time.monotonic()
        try:
            content = await call.wait(
                asyncio.create_task(self._shelf.get(call.caller, given["handle"]))
            )
        except StoreUnavailable as error:
            raise Failure(ErrorCode.UPSTREAM_UNAVAILABLE, log={"reason": str(error)}) from None
        if content is None:
            raise Failure(ErrorCode.RESOURCE_NOT_FOUND, _EXPIRED, reason="HANDLE_EXPIRED")
        where = given.get("path", ""), given.get("query", ""), int(given.get("offset", 0))
        budget = call.tool.settings.max_result_tokens
        try:
            return await self._offload(call, pages.read, content, given["handle"], *where, budget)
        except Failure as failure:
            if not call.hurried:
                failure.log.pop("hint", None)  # It names a setting that this tool does not have.
            raise


@cache
def _contract() -> JsonSchemaContract:
    def text(description: str, **rules: object) -> dict[str, object]:
        return {"type": "string", "description": description, **rules}

    properties = {
        "handle": text(
            "Copy it from an earlier message; never make one up.", pattern=f"^{handles.PATTERN}$"
        ),
        "query": text("Words to search for.", maxLength=1000),
        "path": text("A part of JSON, such as items[2].name or items[*].id.", maxLength=2000),
        "offset": {
            "type": "integer",
            "description": "The item, field, character or match to start at.",
            "minimum": 0,
        },
    }
    closed = {"required": ["handle"], "additionalProperties": False}
    return JsonSchemaContract({"properties": properties, **closed}, {"type": "object"})
