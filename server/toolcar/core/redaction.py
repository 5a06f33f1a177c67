"""Describes an exception without its text, which may hold a password or a customer's data."""

import traceback
from typing import Any

_MAX_FRAMES = 30
_MAX_CAUSES = 5

# Set by `--show-values` and `call --dir`.
show_values = False


def describe(error: BaseException) -> dict[str, Any]:
    """The type and stack of an exception and of what led to it, as log fields."""
    fields: dict[str, Any] = {"exception": type(error).__name__, "stack": _stack(error)}
    causes: list[BaseException] = []
    pending = _causes(error)
    while pending and len(causes) < _MAX_CAUSES:
        causes.append(pending.pop(0))
        pending += _causes(causes[-1])
    if causes:
        fields["causes"] = [" at ".join([type(c).__name__, *_stack(c)[-1:]]) for c in causes]
    if show_values:
        text = "".join(traceback.format_exception(error))
        fields["traceback"] = text.encode(errors="backslashreplace").decode()
    return fields


def _causes(error: BaseException) -> list[BaseException]:
    if isinstance(error, BaseExceptionGroup):
        return list(error.exceptions)
    cause = error.__cause__ or error.__context__
    return [] if cause is None else [cause]


def _stack(error: BaseException) -> list[str]:
    # No source lines: a literal in one may be a secret too.
    return [
        f"{frame.f_code.co_filename}:{line} in {frame.f_code.co_name}"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if not frame.f_globals.get("__name__", "").startswith(("toolcar.worker", "importlib"))
    ][-_MAX_FRAMES:]
