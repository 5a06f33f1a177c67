"""Tells the model of a failure, in few tokens."""

from typing import Any

import jiter

from toolcar.core.call import Call, Outcome
from toolcar.core.codes import DO_NOT_REPEAT, FALLBACK, FIX, LATER, STOP, SYSTEM, UNKNOWN, ErrorCode
from toolcar.core.failure import Failure
from toolcar.core.settings import DEFAULT_FALLBACK_REPLY

_NEXT = {
    FIX: "Fix the call and try again.",
    LATER: "Try again later.",
    FALLBACK: "Do not retry. Tell the user that this is not available now.",
    STOP: "Do not retry. Answer with what you have.",
}
_NEXT_BY_CODE = {
    ErrorCode.TOOL_NOT_FOUND: "Call one of the listed tools.",
    ErrorCode.RESOURCE_NOT_FOUND: "Try other arguments, or tell the user.",
    ErrorCode.REJECTED: "Do not repeat this call. Change it, or tell the user.",
}


def failed(call: Call, failure: Failure) -> Outcome:
    tool = call.tool if call.resolved else None
    error: dict[str, Any] = {
        "code": failure.code.name,
        "message": failure.message,
        "reason": failure.reason,
        "violations": [
            {"field": field, "message": message} if field else {"message": message}
            for field, _, message in failure.violations
        ],
        "suggestions": failure.suggestions,
        "next": _NEXT_BY_CODE.get(failure.code) or _NEXT[failure.next_action],
    }
    if error["next"] == _NEXT[FIX] and tool and call.name == tool.name:
        # Told only to try again, a small model moves on to the next tool in its list.
        error["next"] = f"Call {tool.name} again with corrected arguments."
    if failure.execution is UNKNOWN and tool and not tool.side_effect_free:
        error["next"] = DO_NOT_REPEAT
    error = {key: value for key, value in error.items() if value}
    if failure.retries_left is not None:
        error["retries_left"] = failure.retries_left
    if failure.retry_after is not None:
        error["retry_after_seconds"] = round(failure.retry_after, 2)

    content = b'{"error":' + jiter.to_json(error)
    if failure.fault is SYSTEM and tool and tool.fallback is not None:
        content += b',"fallback":' + tool.fallback
    reply = tool.settings.fallback_reply if tool else DEFAULT_FALLBACK_REPLY
    return Outcome(
        content + b"}", failure, reply if failure.next_action in (FALLBACK, STOP) else ""
    )
