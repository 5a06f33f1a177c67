"""Starts a real Valkey for the tests."""

import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import eventually, program


class Valkey:
    """`valkey-server` on a free loopback port, ready when the constructor returns."""

    def __init__(self, *flags, password=None):
        self._redis = pytest.importorskip("redis")
        self._command = [program("valkey-server"), "--bind", "127.0.0.1", "--save", "", *flags]
        self._command += ["--requirepass", password] if password else []
        self._password = password
        self._scratch = tempfile.TemporaryDirectory()
        self._log = Path(self._scratch.name, "log")
        # Another process may take the port between its choice and its use.
        eventually(self._start_on_a_free_port)
        self.url = f"redis://{f':{password}@' if password else ''}127.0.0.1:{self.port}"

    def start(self):
        """Start it, or start it again after `stop`. Returns whether it came up."""
        with self._log.open("wb") as log:
            command = [*self._command, "--port", str(self.port)]
            self.process = subprocess.Popen(command, cwd=self._scratch.name, stdout=log)
        eventually(lambda: self.process.poll() is not None or self._is_ready())
        self.client = self._redis.Redis("127.0.0.1", self.port, password=self._password)
        return self.process.poll() is None

    def stop(self):
        self.client.close()
        self.process.kill()
        self.process.wait()

    def freeze(self):
        """Keep its connections open, and answer nothing until `thaw`."""
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    def close(self):
        self.stop()
        self._scratch.cleanup()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def _start_on_a_free_port(self):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        return self.start()

    def _is_ready(self):
        return "Ready to accept connections" in self._log.read_text()
