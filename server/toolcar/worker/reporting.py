"""Reports a tool's exceptions without their text."""

import logging
import sys
import threading
import warnings
from typing import Any

from toolcar.api import ToolError
from toolcar.core import redaction
from toolcar.core.codes import FINISHED, UNKNOWN, ErrorCode
from toolcar.core.failure import Failure
from toolcar.shaping import BadResult

_MAX_MESSAGE = 2000


def failure_fields(error: BaseException) -> dict[str, Any]:
    """The arguments of the Failure that the front raises for this exception."""
    while isinstance(error, BaseExceptionGroup) and len(error.exceptions) == 1:
        error = error.exceptions[0]  # as a TaskGroup wraps it
    if isinstance(error, ToolError):
        failure = Failure(
            error.code,
            _text(error.message),
            FINISHED,
            reason=_text(getattr(error.reason, "name", error.reason)),
            retry_after=error.retry_after,
        )
    elif isinstance(error, BadResult):
        failure = error.failure()
    elif isinstance(error, Failure):
        failure = error
    else:
        failure = Failure(ErrorCode.EXECUTION_FAILED, "", UNKNOWN, log=redaction.describe(error))
    return {
        **vars(failure),
        "code": int(failure.code),
        "execution": int(failure.execution),
        "violations": [tuple(violation) for violation in failure.violations],
    }


def install_hooks() -> None:
    """Python prints the text of an exception that nothing catches; print less."""
    sys.excepthook = lambda kind, error, traceback: print_stray(error)
    sys.unraisablehook = lambda report: print_stray(report.exc_value)
    threading.excepthook = lambda report: print_stray(report.exc_value)
    warnings.formatwarning = _warning_text
    # These log it instead, as for a failed task in a blocking tool's own event loop.
    for library in ("asyncio", "concurrent.futures"):
        logging.getLogger(library).addFilter(_has_no_exception)


def _warning_text(
    message: object, category: type[Warning], filename: str, lineno: int, line: str | None = None
) -> str:
    """Libraries quote values in warnings too, as Pydantic does when a field has the wrong type."""
    text = message if redaction.show_values else "--show-values shows its text"
    return f"{filename}:{lineno}: {category.__name__}: {text}\n"


def _has_no_exception(record: logging.LogRecord) -> bool:
    if record.exc_info:
        print_stray(record.exc_info[1])
    return not record.exc_info


def print_stray(error: BaseException | None) -> None:
    if error is not None and not isinstance(error, SystemExit):
        print(f"uncaught outside a call: {exception_text(error)}", file=sys.stderr)


def exception_text(error: BaseException) -> str:
    fields = redaction.describe(error)
    return str(fields.get("traceback") or "\n  ".join([fields["exception"], *fields["stack"]]))


def setup_exception_text(error: BaseException) -> str:
    """For an exception that stops start-up."""
    hidden = "\nFix that. `serve --show-values` and `list --dir` show the exception's text."
    return exception_text(error).rstrip() + ("" if redaction.show_values else hidden)


def _text(value: object) -> str:
    return str(value or "")[:_MAX_MESSAGE].encode(errors="replace").decode()
