"""The file that a sidecar records to. Once it is open, no trouble with it raises."""

import contextlib
import errno
import fcntl
import os
from pathlib import Path

import msgspec

from toolcar.core import log
from toolcar.core.failure import SetupError
from toolcar.recording.files import kind_of
from toolcar.recording.format import CallRecord

# Of one width, and rewritten in place: that works on a full disk too.
_DROPPED = b'{"type":"dropped","calls":%-15d}\n'
_OTHER_CONTENT = "It is not a live recording of this format. Record to another file."
_decode_calls = msgspec.json.Decoder(CallRecord).decode_lines


class Journal:
    """Its methods block, and only one may run at a time."""

    def __init__(self, path: Path, max_bytes: int, keep: int) -> None:
        self._path = path
        self._max_bytes = max_bytes
        self._keep = keep
        self._header = b""
        self._header_written = False
        # Where this file's count of dropped calls is, what it says, and what it has yet to say.
        self._count_at: int | None = None
        self._counted = self._uncounted = 0
        self._size = 0
        self._holds_calls = self._failing = False
        try:
            self._descriptor = self._open()
        except BlockingIOError:
            raise SetupError(f"Another sidecar records to {path}. Give each a file.") from None
        except OSError as error:
            raise SetupError(f"--record {path}: {error.strerror}") from None

    def begin(self, header: bytes) -> None:
        """The calls from here on belong to this header."""
        self._header, self._header_written = header, False
        self.write(b"")

    def write(self, lines: bytes, dropped: int = 0) -> None:
        """Append whole lines, or else count them as dropped."""
        self._uncounted += dropped
        start = 0
        try:
            self._prepare()
            while start < len(lines):
                start += self._append_what_fits(lines, start)
        except OSError as error:
            self._uncounted += sum(call.count for call in _decode_calls(lines[start:]))
            if not self._failing:
                log.warning("recording drops calls", file=str(self._path), reason=error.strerror)
            self._failing = True
        else:
            self._failing &= not lines
        with contextlib.suppress(OSError):
            self._update_count()

    def close(self) -> None:
        self.write(b"")
        if self._uncounted:
            log.warning("recording could not note its dropped calls", calls=self._uncounted)
        os.close(self._descriptor)

    def _open(self) -> int:
        descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT | os.O_NONBLOCK, 0o600)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            size = os.lseek(descriptor, 0, os.SEEK_END)
            if size and kind_of(self._path) != "live":
                raise OSError(errno.EEXIST, _OTHER_CONTENT)
        except OSError:
            os.close(descriptor)
            raise
        self._size, self._holds_calls = size, size > 0
        return descriptor

    def _prepare(self) -> None:
        if self._was_taken_away():
            self._reopen()
        if self._header_written or not self._header:
            return
        # An earlier sidecar may have been killed in mid-line.
        whole = not self._size or os.pread(self._descriptor, 1, self._size - 1) == b"\n"
        self._append(b"\n" * (not whole) + self._header + _DROPPED % 0)
        self._header_written = True
        self._count_at, self._counted = self._size - len(_DROPPED % 0), 0

    def _was_taken_away(self) -> bool:
        """As by `rm`, `mv` or logrotate."""
        own = os.fstat(self._descriptor)
        try:
            return own.st_size < self._size or not os.path.samestat(own, self._path.stat())
        except FileNotFoundError:
            return True

    def _reopen(self) -> None:
        self._header_written, self._count_at = False, None
        fcntl.flock(self._descriptor, fcntl.LOCK_UN)
        previous, self._descriptor = self._descriptor, self._open()
        os.close(previous)

    def _append_what_fits(self, lines: bytes, start: int) -> int:
        end = lines.rfind(b"\n", start, start + max(0, self._max_bytes - self._size)) + 1
        if not end and self._holds_calls and self._path.is_file():  # Never move a device.
            self._rotate()
            return 0
        # A line that no file has room for gets one to itself.
        end = end or lines.index(b"\n", start) + 1
        self._append(lines[start:end])
        self._holds_calls = True
        return end - start

    def _append(self, data: bytes) -> None:
        written = 0
        try:
            while written < len(data):
                written += os.pwrite(self._descriptor, data[written:], self._size + written)
        except OSError:
            with contextlib.suppress(OSError):
                os.ftruncate(self._descriptor, self._size)
            raise
        self._size += written

    def _rotate(self) -> None:
        names = [self._path, *(Path(f"{self._path}.{n + 1}") for n in range(self._keep))]
        # Up to the first gap, so that a rotation that failed halfway costs no further file.
        last = next((n for n, name in enumerate(names) if not name.exists()), self._keep)
        for n in reversed(range(last)):
            names[n].replace(names[n + 1])
        self._path.unlink(missing_ok=True)
        self._prepare()

    def _update_count(self) -> None:
        if self._uncounted and self._count_at is not None:
            total = self._counted + self._uncounted
            os.pwrite(self._descriptor, _DROPPED % total, self._count_at)
            self._counted, self._uncounted = total, 0
