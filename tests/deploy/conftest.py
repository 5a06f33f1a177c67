"""Stands in for a container engine and a kubelet.

The Dockerfile's build stage runs in a scratch folder. Each container then starts from that
installation with its manifest's own command, environment, user and volumes. Only its paths move
below the scratch folder, its ports to free ones, and a Service's name to loopback.
"""

import contextlib
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import grpc
import pytest
import yaml
from grpc_health.v1 import health_pb2, health_pb2_grpc

from harness import ROOT, eventually, program, write_folder

DOCKERFILE = (ROOT / "deploy/Dockerfile").read_text()
AS_ROOT = os.geteuid() == 0
# What Kubernetes adds for the Services `toolcar` and `toolcar-state`.
SERVICE_LINKS = {
    f"{service}_{name}": value
    for service in ("TOOLCAR", "TOOLCAR_STATE")
    for name, value in {
        "PORT": "tcp://127.0.0.1:1",
        "PORT_1_TCP": "tcp://127.0.0.1:1",
        "PORT_1_TCP_ADDR": "127.0.0.1",
        "SERVICE_HOST": "127.0.0.1",
        "SERVICE_PORT": "1",
    }.items()
}


@pytest.fixture(scope="session")
def rendered():
    """Gives the objects of a Kustomize folder, by kind and name."""

    def render(folder):
        command = [program("kubectl"), "kustomize", ROOT / "deploy" / folder]
        objects = yaml.safe_load_all(subprocess.check_output(command))
        return {(each["kind"], each["metadata"]["name"]): each for each in objects}

    return render


@pytest.fixture(scope="session")
def free_port():
    """Gives a port that is free now, and that it has not given before."""
    given = set()

    def find():
        with socket.create_server(("127.0.0.1", 0)) as listener:
            port = listener.getsockname()[1]
        if port in given:
            return find()
        given.add(port)
        return port

    return find


def as_user(container):
    """Only root can become another user. Anyone else is not root already.

    Popen's own `user` would fork this process, which has gRPC's threads.
    """
    user = container["securityContext"]["runAsUser"]
    if not AS_ROOT:
        return []
    # setpriv still has root's capabilities when it starts a program, and `env` has not.
    return [program("setpriv"), f"--reuid={user}", f"--regid={user}", "--clear-groups", "env"]


def python_for_anyone():
    for python in (os.path.realpath(sys.executable), "/usr/bin/python3"):
        check = [python, "-c", "import sys, ensurepip; assert sys.version_info >= (3, 11)"]
        with contextlib.suppress(OSError, subprocess.CalledProcessError):
            subprocess.run(
                [*as_user({"securityContext": {"runAsUser": 65532}}), *check], check=True
            )
            return python
    return pytest.skip("no Python 3.11 with venv that another user can run; see .ci/run")


@pytest.fixture(scope="module")
def image():
    """A folder with what the build stage leaves. pytest's own are closed to other users."""
    program("kubectl")
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        root.chmod(0o755)
        for name in re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE):
            (root / "src" / name).parent.mkdir(parents=True, exist_ok=True)
            subprocess.run(["cp", "-a", ROOT / name, root / "src" / name], check=True)
        python = python_for_anyone()
        for command in re.findall(r"^RUN (.+)", DOCKERFILE.split("\nFROM ")[1], re.MULTILINE):
            command = re.sub(r"(?<![\w/])/(?=src|opt|wheels)", f"{root}/", command)
            command = re.sub(r"^python ", f"{python} ", command)
            done = subprocess.run(command, shell=True, capture_output=True, text=True, umask=0o022)
            assert done.returncode == 0, done.stderr
            assert "does not provide the extra" not in done.stderr
        shutil.rmtree(root / "src")
        yield root


def project(folder, files):
    """Write a ConfigMap or Secret as the kubelet does: links through `..data`, swapped at once."""
    version = Path(tempfile.mkdtemp(prefix="..2027_", dir=folder))
    write_folder(version, files).chmod(0o755)
    (folder / "..data_tmp").symlink_to(version.name)
    (folder / "..data_tmp").rename(folder / "..data")
    for name in files:
        if not (folder / name).is_symlink():
            (folder / name).symlink_to(f"..data/{name}")
    for old in set(folder.glob("..2027_*")) - {version}:
        shutil.rmtree(old)


class Node:
    def __init__(self, image, free_port, stack):
        self._image, self._stack = image, stack
        self._ports = {port: free_port() for port in (50051, 50052, 9464, 6379)}
        self.root = Path(tempfile.mkdtemp(dir=image))
        self.root.chmod(0o755)
        self.sources = {}

    def moved(self, text):
        text = re.sub(r"(^|unix:)/", rf"\1{self.root}/", text).replace(
            "toolcar-valkey", "127.0.0.1"
        )
        return re.sub(
            r"(?<![^:])\d+\b(?!\.)", lambda n: str(self._ports.get(int(n[0]), n[0])), text
        )

    def start(self, pod, container, *, command=None):
        volumes = {volume["name"]: volume for volume in pod.get("volumes", ())}
        for mount in container["volumeMounts"]:
            folder, volume = Path(self.moved(mount["mountPath"])), volumes.get(mount["name"], {})
            folder.mkdir(parents=True, exist_ok=True)
            name = volume.get("configMap", {}).get("name")
            name = name or volume.get("secret", {}).get("secretName")
            folder.chmod(0o755 if name else 0o777)
            if name and not any(folder.iterdir()):
                project(folder, self.sources[name])
        environment = {"PATH": f"{self._image}/opt/toolcar/bin:/usr/bin:/bin", **SERVICE_LINKS}
        environment["TMPDIR"] = environment["HOME"] = self.moved("/tmp")

        def expanded(text):
            return re.sub(r"\$\((\w+)\)", lambda name: environment[name[1]], self.moved(text))

        for variable in container["env"]:
            if secret := variable.get("valueFrom", {}).get("secretKeyRef"):
                environment[variable["name"]] = self.sources[secret["name"]][secret["key"]]
            else:
                environment[variable["name"]] = expanded(variable["value"])
        command = command or json.loads(re.search(r"^ENTRYPOINT (.+)", DOCKERFILE, re.M)[1])
        with self.log(container).open("ab") as log:
            process = subprocess.Popen(
                [*as_user(container), *command, *map(expanded, container.get("args", ()))],
                env=environment,
                cwd=self.root,
                stdout=log,
                stderr=log,
                umask=0o022,
            )
        self._stack.callback(process.wait)
        self._stack.callback(process.kill)
        return process

    def start_until_ready(self, pod, container):
        process = self.start(pod, container)

        def has_started():
            assert process.poll() is None, self.log(container).read_text()
            return self.passes(container["startupProbe"])

        eventually(has_started, 100)
        assert self.passes(container["readinessProbe"])
        assert self.passes(container["livenessProbe"])
        return process

    def change(self, mount_path, files):
        project(Path(self.moved(mount_path)), files)

    def log(self, container):
        return self.root / f"{container['name']}.log"

    def address(self, port):
        return f"127.0.0.1:{self._ports[int(port)]}"

    def passes(self, probe):
        request = health_pb2.HealthCheckRequest(service=probe["grpc"].get("service", ""))
        fresh = [("grpc.use_local_subchannel_pool", 1)]
        with grpc.insecure_channel(self.address(probe["grpc"]["port"]), fresh) as channel:
            with contextlib.suppress(grpc.RpcError):
                answer = health_pb2_grpc.HealthStub(channel).Check(request, timeout=20)
                return answer.status == answer.SERVING
            return False


@pytest.fixture
def node(image, free_port, rendered):
    with contextlib.ExitStack() as stack:
        node = Node(image, free_port, stack)
        node.sources["toolcar-tools"] = rendered("sidecar")["ConfigMap", "toolcar-tools"]["data"]
        yield node
