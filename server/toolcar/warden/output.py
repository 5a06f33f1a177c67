"""Turns what a worker prints into a bounded number of log lines."""

import time

_LINES_A_SECOND = 100
_BURST = 500
_MAX_LINE_BYTES = 4096


class Output:
    def __init__(self) -> None:
        self._partial = b""
        self._allowance = float(_BURST)
        self._refilled = time.monotonic()
        self._dropped_bytes = 0
        self._reported = 0.0

    def feed(self, data: bytes) -> tuple[list[str], int]:
        """Return the lines to log, and the bytes dropped since that was last reported.

        Empty `data` marks the end.
        """
        now = time.monotonic()
        self._allowance = min(_BURST, self._allowance + (now - self._refilled) * _LINES_A_SECOND)
        self._refilled = now
        *lines, rest = (self._partial + data).split(b"\n", int(self._allowance))
        self._partial = b""
        if len(lines) == int(self._allowance):
            self._dropped_bytes += len(rest)
        elif rest and (not data or len(rest) > _MAX_LINE_BYTES):
            lines.append(rest)
        else:
            self._partial = rest
        self._allowance -= len(lines)
        self._dropped_bytes += sum(max(0, len(line) - _MAX_LINE_BYTES) for line in lines)

        dropped = 0
        if self._dropped_bytes and (not data or now - self._reported >= 1):
            dropped, self._dropped_bytes, self._reported = self._dropped_bytes, 0, now
        return [line[:_MAX_LINE_BYTES].decode(errors="replace") for line in lines], dropped
