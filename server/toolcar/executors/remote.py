"""What the executors of tools that live elsewhere have in common."""

import asyncio
import re
from collections.abc import Callable
from typing import Any, TypeVar

from toolcar.core.call import Call, Offload
from toolcar.core.codes import FINISHED, ErrorCode
from toolcar.core.failure import Failure

T = TypeVar("T")

# The seconds to wait after a refusal for rate that names no pause.
DEFAULT_PAUSE = 1.0
# Converting this much takes about two milliseconds at worst.
_INLINE_BYTES = 32 * 1024
_TRACEPARENT = re.compile(r"[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}")
_TRACESTATE = re.compile(r"[ -~]{1,512}")


async def convert(
    offload: Offload, call: Call, size: int, function: Callable[..., T], *arguments: Any
) -> T:
    """Run a pure function over `size` bytes, in another process if they are many."""
    if size > _INLINE_BYTES:
        return await offload(call, function, *arguments)
    return function(*arguments)


async def wait_for_upstream(call: Call, task: asyncio.Task[T]) -> T:
    """As `call.wait`. A call that never got its connection did not lack room: it lacked a host."""
    try:
        return await call.wait(task)
    except Failure as failure:
        if failure.code is ErrorCode.OVERLOADED:
            raise unreachable(hint="no connection to the upstream within the deadline") from None
        raise


def unreachable(**log: Any) -> Failure:
    """The failure of a call whose request has not left."""
    return Failure(ErrorCode.UPSTREAM_UNAVAILABLE, log=log)


def turned_away(status: int | str) -> Failure:
    """The credentials are the operator's, so their refusal is the system's fault."""
    log = {"upstream_status": status, "hint": "the upstream refused its configured credentials"}
    return Failure(ErrorCode.EXECUTION_FAILED, execution=FINISHED, log=log)


def trace_headers(call: Call) -> dict[str, str]:
    """The caller's trace context, if it is well formed: it is untrusted text."""
    if not _TRACEPARENT.fullmatch(call.traceparent):
        return {}
    state = {"tracestate": call.tracestate} if _TRACESTATE.fullmatch(call.tracestate) else {}
    return {"traceparent": call.traceparent, **state}
