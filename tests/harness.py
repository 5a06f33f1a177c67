"""Starts real sidecars for the tests."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import textwrap
import time
from functools import cached_property
from pathlib import Path

import grpc
import psutil
import pytest
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.json_format import MessageToDict, ParseDict
from google.protobuf.message_factory import GetMessageClass
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

from toolcar_client import Client

ROOT = Path(__file__).parent.parent
QUICKSTART = ROOT / "examples" / "quickstart"
TOOLCAR = [sys.executable, "-m", "toolcar"]
PROTO_HEADER = """
syntax = "proto3";
package test.v1;
import "buf/validate/validate.proto";
import "toolcar/v1/options.proto";
"""


def write_folder(folder, files):
    """Write {path: text or bytes} into a folder, with the text dedented."""
    for name, content in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            content = textwrap.dedent(content).lstrip("\n").encode()
        path.write_bytes(content)
    return Path(folder)


def toolcar(*arguments, **options):
    """Run the command line to its end."""
    command = [*TOOLCAR, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=100, **options)


def eventually(condition, seconds=20):
    """Wait until `condition()` is true, and return its value."""
    give_up = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < give_up, f"still false after {seconds} s"
        time.sleep(0.01)
    return value


def program(name):
    """The path of another program. Skips the test if it is not installed."""
    path = os.pathsep.join([str(ROOT / ".tools" / "bin"), os.environ.get("PATH", "")])
    return shutil.which(name, path=path) or pytest.skip(f"{name} is not installed; see .ci/run")


def shared_data(name):
    """A path in the public test data. Skips the test if that is not beside the checkout."""
    path = ROOT.parent / "shared" / "data" / name
    return path if path.exists() else pytest.skip(f"../shared/data/{name} is absent")


def is_running(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Sidecar:
    """`toolcar serve` on a free loopback port, ready when the constructor returns."""

    def __init__(self, folder, *flags, listen="127.0.0.1:0", env=None, command=TOOLCAR):
        self._scratch = tempfile.TemporaryDirectory()
        self._log = Path(self._scratch.name, "log")
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                [*command, "serve", str(folder), "--listen", listen, *map(str, flags)],
                env={**os.environ, "XDG_STATE_HOME": self._scratch.name, **(env or {})},
                stdout=subprocess.DEVNULL,
                stderr=log,
            )
        try:
            eventually(lambda: self.events("ready") or self.process.poll() is not None, 60)
            assert self.process.poll() is None, self.log
        except BaseException:
            self.close()
            raise
        self.ready = self.events("ready")[0]
        self.address = self.ready["listen"][0]

    @cached_property
    def client(self):
        return Client(self.address)

    def call(self, name, arguments=None, **options):
        return self.client.call(name, arguments, **options)

    @property
    def log(self):
        return self._log.read_text()

    def events(self, event=None, **fields):
        """The log's JSON lines that have this event and these fields."""
        lines = [json.loads(line) for line in self.log.split("\n")[:-1] if line.startswith("{")]
        wanted = (fields if event is None else {"event": event, **fields}).items()
        return [line for line in lines if all(line.get(key) == value for key, value in wanted)]

    def logged(self, error):
        """The log line of a failed call."""
        return eventually(lambda: self.events(error_id=error.error_id))[0]

    def descendants(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        return self.process.wait(60)

    def close(self):
        if "client" in vars(self):
            self.client.close()
        self.stop(signal.SIGKILL)
        self._scratch.cleanup()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


def typed_rpc(sidecar, method, request, metadata=(), timeout=None):
    """Call a contract rpc as a client with generated stubs would. Both messages are dicts."""
    with grpc.insecure_channel(sidecar.address) as channel:
        pool = DescriptorPool(ProtoReflectionDescriptorDatabase(channel))
        service, name = method.split("/")
        rpc = pool.FindServiceByName(service).FindMethodByName(name)
        message = ParseDict(request, GetMessageClass(rpc.input_type)(), descriptor_pool=pool)
        call = channel.unary_unary(f"/{method}", None, GetMessageClass(rpc.output_type).FromString)
        response = call(message.SerializeToString(), metadata=metadata, timeout=timeout)
        return MessageToDict(response, preserving_proto_field_name=True, descriptor_pool=pool)
