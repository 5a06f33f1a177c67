"""A worker's end of its private socket to the front."""

import os
import socket
from collections import deque
from typing import Any

from toolcar.core import wire


class Channel:
    def __init__(self, connection: socket.socket) -> None:
        connection.set_inheritable(False)
        connection.setblocking(True)
        # A tool's own fork must neither answer in its place nor keep the socket open.
        os.register_at_fork(after_in_child=connection.close)
        self._socket = connection
        self._decoder = wire.Decoder()
        self.received: deque[wire.Message] = deque()

    def fileno(self) -> int:
        return self._socket.fileno()

    def read(self) -> None:
        """Add to `received`, or raise EOFError once the front has let this worker go."""
        if not (data := self._socket.recv(262_144)):
            raise EOFError
        self.received += self._decoder.feed(data)

    def receive(self) -> wire.Message:
        while not self.received:
            self.read()
        return self.received.popleft()

    def send(self, *message: Any) -> None:
        self._socket.sendall(wire.encode(*message))
