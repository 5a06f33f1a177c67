"""Parses and writes strict JSON natively, within the limits that all arguments are held to."""

from typing import Any, NoReturn

import jiter

from toolcar.core.codes import ErrorCode
from toolcar.core.failure import Failure

HUGE_NUMBER = "A number in the arguments is too large."

# jiter neither reads nor writes containers that nest deeper.
_JITER_DEPTH = 200
# In longer text, counting the brackets costs more than it can save.
_SHORT_TEXT = 4096
# Where keys are further apart than this, jiter finds a repeated one sooner than a count does.
_BYTES_PER_KEY = 256
_MAYBE_ESCAPED_COLON = b"\\u003"


def parse_strictly(text: str, max_depth: int) -> tuple[Any, bytes] | None:
    """The value and its compact JSON, or None if the text is no JSON or repeats a key."""
    try:
        data = text.encode()
        # jiter's own search for repeated keys doubles its time. But each key has a colon, so
        # if one was dropped, fewer colons are written back.
        colons = _count_colons(data)
        counting = colons * _BYTES_PER_KEY > len(data) and _MAYBE_ESCAPED_COLON not in data
        value = jiter.from_json(
            data, allow_inf_nan=False, catch_duplicate_keys=not counting, cache_mode="keys"
        )
    except ValueError:
        return None
    shallow = len(data) <= _SHORT_TEXT and data.count(b"{") + data.count(b"[") <= max_depth
    written = check_limits(value, max_depth, shallow=shallow)
    return None if counting and _count_colons(written) != colons else (value, written)


def check_limits(value: Any, max_depth: int, *, shallow: bool = False) -> bytes:
    """Refuse deep nesting, infinity and lone surrogates by writing the value. Return its JSON."""
    # Use up the levels that jiter allows and we do not.
    padding = 0 if shallow else max(0, _JITER_DEPTH - max_depth)
    for _ in range(padding):
        value = [value]
    try:
        return jiter.to_json(value, allow_inf_nan=False)[padding : -padding or None]
    except RecursionError:
        raise too_deep(max_depth) from None
    except UnicodeEncodeError:
        refuse("A string holds half of a surrogate pair.")
    except ValueError:
        refuse(HUGE_NUMBER)


def too_deep(max_depth: int) -> Failure:
    limit = min(max_depth, _JITER_DEPTH)
    return Failure(ErrorCode.ARGUMENTS_TOO_LARGE, f"The arguments may nest {limit} levels deep.")


def refuse(message: str) -> NoReturn:
    raise Failure(ErrorCode.INVALID_JSON, message) from None


def _count_colons(data: bytes) -> int:
    # Unlike `count`, `replace` leaps over long stretches that have none.
    return len(data) - len(data.replace(b":", b""))
