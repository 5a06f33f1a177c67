"""Messages between the sidecar's own processes: tuples of plain values behind their length.

marshal, unlike pickle, imports nothing when it reads, so user code never reaches the front.

front -> warden   preload(module); spawn(worker) with a socket; stop(worker, interrupt, grace)
warden -> front   spawned(worker, pid); output(worker, lines, dropped); spinning(worker);
                  exited(worker, cause)
front -> worker   load(module); bind(plans, check_all);
                  calls([(id, handler, arguments, trace)], start_by); cancel(id)
worker -> front   loaded(handlers); ready(schemas); broken(text); then, as (id, detail, seconds):
                  result(json); failure(fields); stopped(reusable); returned, with those after it
"""

import marshal
import struct
from typing import Any

Message = tuple[Any, ...]

_LENGTH = struct.Struct("<Q")


def encode(*message: Any) -> bytes:
    return b"".join(frame(*message))


def frame(*message: Any) -> tuple[bytes, bytes]:
    """As `encode`, in two parts, which spares a long message a copy."""
    body = marshal.dumps(message)
    return _LENGTH.pack(len(body)), body


class Decoder:
    def __init__(self) -> None:
        self._buffer = bytearray()

    def feed(self, data: bytes) -> list[Message]:
        """Return the messages that `data` completes."""
        buffer = self._buffer
        buffer += data
        messages = []
        while len(buffer) >= _LENGTH.size:
            end = _LENGTH.size + _LENGTH.unpack_from(buffer)[0]
            if len(buffer) < end:
                break
            messages.append(marshal.loads(memoryview(buffer)[_LENGTH.size : end]))
            del buffer[:end]
        return messages
