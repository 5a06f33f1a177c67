"""Tags each printed line with its tool: the worker may serve another before the front logs it."""

import io
import os
import re
import sys
from typing import Any

_TAG = re.compile(r"\x00tool (.*?)\x00")

# The tool that this worker runs, or ran last.
tool = ""
_mid_line = False


class _Tagging(io.FileIO):
    def __init__(self, descriptor: int) -> None:
        super().__init__(descriptor, "w", closefd=False)
        self._log = os.fstat(descriptor)

    def write(self, data: Any, /) -> int:
        global _mid_line
        # A tool may have pointed the descriptor at a file, to capture what a library prints.
        if not os.path.samestat(os.fstat(self.fileno()), self._log):
            return super().write(data)
        if not (text := bytes(data)):
            return 0
        tag = f"\0tool {tool}\0".encode() if tool else b""
        rest = (b"" if _mid_line else tag) + text[:-1].replace(b"\n", b"\n" + tag) + text[-1:]
        _mid_line = not text.endswith(b"\n")
        while rest:
            rest = rest[os.write(self.fileno(), rest) :]
        return len(text)


def install() -> None:
    for name, descriptor in (("stdout", 1), ("stderr", 2)):
        # By lines, so that what a tool printed is in the log even if it is killed.
        stream = io.TextIOWrapper(
            io.BufferedWriter(_Tagging(descriptor)),
            "utf-8",
            "backslashreplace",
            line_buffering=True,
        )
        vars(stream)["mode"] = "w"  # as `open` sets it
        # The second name keeps the buffer open for a tool that wraps it anew.
        vars(sys).update({name: stream, f"__{name}__": stream})


def end_line() -> None:
    """What a call has left without a newline must not wait for the next call's."""
    global _mid_line
    try:
        sys.stdout.flush()
        sys.stderr.flush()
        if _mid_line:
            _mid_line = False
            os.write(1, b"\n")
    except Exception:  # A tool may have closed or replaced them.
        pass


def untagged(line: str) -> tuple[str, str]:
    """A line's tool and text. What a subprocess or C code wrote has no tool."""
    tag = _TAG.search(line)
    return (tag[1], _TAG.sub("", line)) if tag else ("", line)
