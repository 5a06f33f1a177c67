"""Reads a recording line by line, whatever its size."""

import codecs
import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import msgspec

from toolcar.core.failure import SetupError
from toolcar.recording.format import VERSION, CallRecord, Header, Line, ToolInfo

_decode = msgspec.json.Decoder(Line).decode
_UNREADABLE = (ValueError, msgspec.DecodeError, RecursionError)


class _Versioned(msgspec.Struct, tag="header"):
    version: int


class Recording:
    """Raises SetupError. The counts are whole once `calls` has run to its end."""

    def __init__(self, path: Path, file: BinaryIO) -> None:
        self.path = path
        self.dropped = 0
        # Lines that are not whole, such as the last one after a kill.
        self.damaged = 0
        self.position = 0
        self.tools: dict[str, ToolInfo] = {}
        self._file = file
        self.header = self._first_header()
        self._adopt(self.header)

    def calls(self) -> Iterator[CallRecord]:
        for text in self._file:
            self.position += len(text)
            try:
                line = _decode(text)
            except _UNREADABLE:
                self._check_version(text)
                self.damaged += not text.isspace()
                continue
            if isinstance(line, CallRecord):
                yield line
            elif isinstance(line, Header):
                self._check_version(text)
                self._adopt(line)
            else:
                self.dropped += line.calls

    def _first_header(self) -> Header:
        lines = (text.removeprefix(codecs.BOM_UTF8) for text in self._file)
        text = next(filter(bytes.strip, lines), b"")
        self._check_version(text)
        with contextlib.suppress(*_UNREADABLE):
            if isinstance(header := _decode(text), Header):
                return header
        why = "its first line is not a whole header in UTF-8" if text else "it is empty"
        raise SetupError(f"{self.path} is not a recording: {why}. `serve --record` writes one.")

    def _check_version(self, text: bytes) -> None:
        with contextlib.suppress(*_UNREADABLE):
            if (version := msgspec.json.decode(text, type=_Versioned).version) != VERSION:
                raise SetupError(
                    f"{self.path} has format version {version}, and this toolcar reads {VERSION}."
                    " Use the toolcar that wrote it."
                )

    def _adopt(self, header: Header) -> None:
        if header.kind != self.header.kind:
            raise SetupError(f"{self.path} holds both a live recording and a replay. Split it.")
        self.header = header
        self.tools |= header.tools


def kind_of(path: Path) -> str | None:
    """None if there is no recording that this toolcar can read."""
    if path.is_file():
        with contextlib.suppress(SetupError), open_recording(path) as recording:
            return recording.header.kind
    return None


@contextlib.contextmanager
def open_recording(path: Path) -> Iterator[Recording]:
    try:
        file = path.open("rb")
    except OSError as error:
        raise SetupError(f"{path}: {error.strerror}") from None
    with file:
        yield Recording(path, file)
