"""Turns an HTTP status into a typed error. The reply's text is never read."""

import contextlib
import time
from email.utils import mktime_tz, parsedate_tz

from toolcar.core.codes import FINISHED, UNKNOWN, ErrorCode
from toolcar.core.failure import Failure
from toolcar.executors.remote import DEFAULT_PAUSE, turned_away

_CODES = {
    **dict.fromkeys([400, 422], ErrorCode.INVALID_ARGUMENTS),
    403: ErrorCode.PERMISSION_DENIED,
    **dict.fromkeys([404, 410], ErrorCode.RESOURCE_NOT_FOUND),
    **dict.fromkeys([402, 409, 412, 416, 423, 424, 428, 451], ErrorCode.REJECTED),
    **dict.fromkeys([413, 414], ErrorCode.ARGUMENTS_TOO_LARGE),
    429: ErrorCode.RATE_LIMITED,
    **dict.fromkeys([408, 504], ErrorCode.DEADLINE_EXCEEDED),
    **dict.fromkeys([502, 503], ErrorCode.UPSTREAM_UNAVAILABLE),
}
_LONGEST_PAUSE = 86_400.0


def failure_of(status: int, retry_after: str) -> Failure:
    if status == 401:
        return turned_away(status)
    code = _CODES.get(status, ErrorCode.EXECUTION_FAILED)
    # A 5xx may come from a gateway, while the server behind it carries on.
    execution = UNKNOWN if status >= 500 else FINISHED
    failure = Failure(code, execution=execution, log={"upstream_status": status})
    if status in (429, 503):
        failure.retry_after = _pause(retry_after, DEFAULT_PAUSE if status == 429 else None)
    elif code is ErrorCode.INVALID_ARGUMENTS:
        failure.message = "The service refused these arguments."
    elif 300 <= status < 400:
        failure.log["hint"] = "redirects are never followed; check `base_url`"
    return failure


def _pause(header: str, default: float | None) -> float | None:
    with contextlib.suppress(ValueError, OverflowError):
        date = parsedate_tz(header)
        seconds = max(mktime_tz(date) - time.time(), 0) if date else float(header)
        if seconds >= 0:
            return min(seconds, _LONGEST_PAUSE)
    return default
