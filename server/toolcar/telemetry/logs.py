"""Writes the log, and has a line in it for each failed call."""

import atexit
import contextlib
import logging
import os
import queue
import re
import threading
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, Literal

import jiter

from toolcar.core import log, redaction
from toolcar.core.call import Call, Proceed
from toolcar.core.codes import SYSTEM
from toolcar.core.failure import Failure

LogFormat = Literal["auto", "json", "text"]
LogLevel = Literal["info", "warning", "error"]

_MAX_QUEUED_LINES = 10_000
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f]")


def start_logging(format: LogFormat, level: LogLevel) -> None:
    """Log to standard error. `auto` is text on a terminal and JSON lines anywhere else."""
    as_text = format == "text" or (format == "auto" and os.isatty(2))
    handler = _Writer(_text if as_text else _json)
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    log.logger.setLevel(level.upper())
    atexit.register(handler.flush)


async def log_failures(call: Call, proceed: Proceed) -> bytes:
    try:
        return await proceed(call)
    except Failure as failure:
        # A name that matches no tool is the model's own text, and so is an unknown key.
        fields = {
            "tool": call.tool.name if call.resolved else None,
            "code": failure.code.name,
            "execution": failure.execution.name,
            "error_id": failure.error_id,
            "trace_id": call.trace_id or None,
            "violations": [
                rule if rule == "unknown_key" else f"{field}: {rule}"
                for field, rule, _ in failure.violations[:10]
            ],
            **failure.log,
        }
        write = log.error if failure.fault is SYSTEM else log.info
        write("call failed", **{name: value for name, value in fields.items() if value})
        raise


class _Writer(logging.Handler):
    """Writes from a thread and drops what does not fit, so a full pipe never blocks a call."""

    def __init__(self, render: Callable[[dict[str, Any]], bytes]) -> None:
        super().__init__()
        self._render = render
        self._lines: queue.Queue[bytes] = queue.Queue(_MAX_QUEUED_LINES)
        self._dropped = 0
        # A copy, because the descriptor itself is redirected while protoc runs.
        self._descriptor = os.dup(2)
        threading.Thread(target=self._write, daemon=True).start()

    def emit(self, record: logging.LogRecord) -> None:
        fields = _fields(record)
        if self._dropped:
            fields["dropped_lines_before"] = self._dropped
        try:
            self._lines.put_nowait(self._render(fields))
            self._dropped = 0
        except queue.Full:
            self._dropped += 1

    def flush(self) -> None:
        with self._lines.all_tasks_done:
            self._lines.all_tasks_done.wait_for(lambda: not self._lines.unfinished_tasks, 1)

    def _write(self) -> None:
        while line := self._lines.get():
            with contextlib.suppress(OSError):
                while line:
                    line = line[os.write(self._descriptor, line) :]
            self._lines.task_done()


def _fields(record: logging.LogRecord) -> dict[str, Any]:
    fields = {
        "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
        "level": record.levelname.lower(),
    }
    if hasattr(record, "fields"):
        return {**fields, "event": record.msg, **record.fields}
    # A library's message may quote an exception or a request; where it was logged does not.
    fields |= {"event": "library message", "source": f"{record.name}:{record.lineno}"}
    if redaction.show_values:
        fields["text"] = record.getMessage()
    error = record.exc_info[1] if record.exc_info else None
    return fields | (redaction.describe(error) if error else {})


def _json(fields: dict[str, Any]) -> bytes:
    return jiter.to_json(fields, fallback=str) + b"\n"


def _text(fields: dict[str, Any]) -> bytes:
    head = f"{fields.pop('time')[11:23]} {fields.pop('level'):7} {fields.pop('event')}"
    if "traceback" in fields:
        fields.pop("stack", None)
    below: list[str] = []
    for name, value in fields.items():
        if isinstance(value, list) or "\n" in str(value):
            below += value if isinstance(value, list) else value.splitlines()
        else:
            head += f"  {name}={value}"
    # A tool's output must not be able to steer the terminal.
    lines = (_CONTROL.sub("?", str(line)) for line in [head, *below])
    return "\n    ".join(lines).encode(errors="replace") + b"\n"
