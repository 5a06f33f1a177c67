import contextlib
import os
import shutil
import signal
import ssl
import subprocess
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import psycopg
import pytest

from certificates import Authority
from harness import eventually, program, toolcar, write_folder


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle_any(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append(
            SimpleNamespace(
                method=self.command,
                target=self.path,
                headers=self.headers,
                body=body,
                peer=self.client_address,
            )
        )
        if callable(self.server.answer):
            self.close_connection = True
            return self.server.answer(self)
        status, content, headers = self.server.answer
        self.send_response(status)
        headers = {"Content-Type": "application/json", "Content-Length": len(content), **headers}
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        return self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = handle_any

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def _web_server(tls=None):
    """Notes each request in `seen`. `answer` is (status, body, headers), or a function."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.seen, server.answer = [], (204, b"", {})
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def web():
    with _web_server() as server:
        yield server


@pytest.fixture
def secure_web(tmp_path):
    """Its authority is in `tmp_path / "test-ca.pem"`."""
    pair = Authority(tmp_path).issue("server")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pair.cert, pair.key)
    with _web_server(tls) as server:
        yield server


class Postgres:
    """On a Unix socket in its own folder. It refuses to run as root."""

    def __init__(self, folder):
        self._as_user = []
        if os.geteuid() == 0:
            # Popen's `user` would fork this process, which gRPC's threads do not survive.
            self._as_user = [program("setpriv"), "--reuid", "nobody"]
            shutil.chown(folder, "nobody")
        self._folder = folder
        self.url = f"postgresql://test@/postgres?host={folder}"
        command = [_real("initdb"), "-D", "data", "-U", "test", "-A", "trust", "-N", "-E", "UTF8"]
        subprocess.run([*self._as_user, *command], cwd=folder, check=True, capture_output=True)
        self.start()

    def start(self):
        command = [_real("postgres"), "-D", "data", "-F", "-h", "", "-k", self._folder]
        self._process = subprocess.Popen([*self._as_user, *command], cwd=self._folder)
        self.admin = eventually(self._connect, 60)

    def stop(self):
        self.admin.close()
        self._process.send_signal(signal.SIGINT)
        self._process.wait()

    def _connect(self):
        try:
            return psycopg.connect(self.url, autocommit=True)
        except psycopg.OperationalError:
            return None


def _real(name):
    return Path(program(name)).resolve()


@pytest.fixture(scope="module")
def postgres():
    with tempfile.TemporaryDirectory() as folder:
        server = Postgres(folder)
        yield server
        server.stop()


@pytest.fixture
def mistakes_in(tmp_path):
    def run(files):
        done = toolcar("list", "--dir", write_folder(tmp_path, files))
        assert done.returncode != 0
        assert "Traceback" not in done.stderr
        return " ".join(done.stderr.split())

    return run
