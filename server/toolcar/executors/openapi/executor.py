"""Sends one call to an operation."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass

from toolcar.contracts.openapi.plans import RequestPlan
from toolcar.core import log
from toolcar.core.call import Call, Offload
from toolcar.executors.openapi.api import Api
from toolcar.executors.openapi.replies import ReplyReader, withholds
from toolcar.executors.openapi.requests import write_request
from toolcar.executors.remote import convert, wait_for_upstream


@dataclass
class OpenApiExecutor:
    api: Api
    plan: RequestPlan
    accept: str
    reader: ReplyReader
    readers_by_status: Mapping[int, ReplyReader]
    offload: Offload
    _warned: bool = False

    async def __call__(self, call: Call) -> bytes:
        arguments = call.valid_arguments or b"{}"
        # Escaping costs more for each byte than parsing does.
        request = await convert(
            self.offload, call, 8 * len(arguments), write_request, self.plan, arguments
        )
        sending = asyncio.create_task(self.api.send(call, self.plan.method, self.accept, request))
        reply = await wait_for_upstream(call, sending)
        reader = self.readers_by_status.get(reply.status, self.reader)
        result = await convert(self.offload, call, len(reply.body), reader.read, reply)
        if not self._warned and withholds(result):
            self._warned = True
            hint = "to let it through, declare its fields in the spec or in `output_fields`"
            log.warning("part of a reply was withheld", tool=call.tool.name, hint=hint)
        return result
