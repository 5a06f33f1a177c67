"""The manifests' containers, started from an installation that was made as the Dockerfile does."""

import json
import os
import re
import shutil
import signal
import subprocess
import urllib.request
import zipfile

import psutil
import pytest

from certificates import Authority
from harness import ROOT, eventually, program
from toolcar_client import Client

pytestmark = pytest.mark.timeout(900)


@pytest.fixture
def pod(rendered):
    return rendered("sidecar")["Deployment", "agent"]["spec"]["template"]["spec"]


def test_the_sidecar_serves_an_application_of_another_user(node, pod, rendered):
    (sidecar,), (application,) = pod["initContainers"], pod["containers"]
    process = node.start_until_ready(pod, sidecar)
    assert psutil.Process(process.pid).uids().effective != 0

    assert application["securityContext"]["runAsUser"] != sidecar["securityContext"]["runAsUser"]
    command = ["toolcar", "call", "count_words", '{"text": "one two three"}', "--json"]
    assert node.start(pod, application, command=command).wait(100) == 0
    assert re.search(r'words\\?": ?3', node.log(application).read_text())

    forwarded = [program("grpcurl"), "-plaintext", "-d", '{"text": "a b"}', node.address(50051)]
    answer = subprocess.check_output([*forwarded, "example.v1.Texts/CountWords"])
    assert json.loads(answer) == {"words": 2}

    template = rendered("sidecar")["Deployment", "agent"]["spec"]["template"]
    scraped = node.address(template["metadata"]["annotations"]["prometheus.io/port"])
    with urllib.request.urlopen(f"http://{scraped}/metrics") as page:
        assert b"count_words" in page.read()

    # After a kill the container starts again on the same volumes, with the old socket in one.
    process.kill()
    process.wait()
    process = node.start_until_ready(pod, sidecar)
    assert node.start(pod, application, command=command).wait(100) == 0


WAITING_TOOL = """
    import pathlib, tempfile, time
    from toolcar import tool

    @tool(timeout=12)
    def wait() -> str:
        pathlib.Path(tempfile.gettempdir(), "started").touch()
        while not pathlib.Path(tempfile.gettempdir(), "go").exists():
            time.sleep(0.01)
        return "answered"
"""


def test_a_changed_config_map_is_served_and_a_stop_drains(node, pod):
    (sidecar,) = pod["initContainers"]
    process = node.start_until_ready(pod, sidecar)
    node.change("/tools", node.sources["toolcar-tools"] | {"waiting.py": WAITING_TOOL})
    with Client(node.address(50051)) as client:
        eventually(lambda: "wait" in [tool.name for tool in client.list_tools().tools], 60)

    call = [program("grpcurl"), "-plaintext", "-d", '{"name": "wait"}', node.address(50051)]
    with subprocess.Popen(
        [*call, "toolcar.v1.ToolService/CallTool"], stdout=subprocess.PIPE
    ) as rpc:
        eventually((node.root / "tmp/started").exists)
        process.send_signal(signal.SIGTERM)
        eventually(lambda: not node.passes(sidecar["readinessProbe"]))
        assert node.passes(sidecar["livenessProbe"])
        (node.root / "tmp/go").touch()
        assert b"answered" in rpc.stdout.read()
    assert process.wait(pod["terminationGracePeriodSeconds"]) == 0


def test_a_missing_module_stops_start_up_until_the_derived_image_installs_it(node, pod, image):
    (sidecar,) = pod["initContainers"]
    tools = node.sources["toolcar-tools"]
    tools["handlers.py"] = "import extra_module\n" + tools["handlers.py"]
    with zipfile.ZipFile(wheel := node.root / "extra_module-1-py3-none-any.whl", "w") as archive:
        archive.writestr("extra_module.py", "")
        for name, text in {
            "METADATA": "Metadata-Version: 2.1\nName: extra_module\nVersion: 1\n",
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
            "RECORD": "",
        }.items():
            archive.writestr(f"extra_module-1.dist-info/{name}", text)
    tools["requirements.txt"] = str(wheel)
    assert node.start(pod, sidecar).wait(100) != 0
    assert re.search(r"extra_module.*install", node.log(sidecar).read_text(), re.DOTALL | re.I)

    install = re.search(r"^RUN (.+)", (ROOT / "docs/deployment.md").read_text(), re.MULTILINE)[1]
    pip, *words = map(node.moved, install.split())
    subprocess.run([image / "opt/toolcar/bin" / pip, *words], check=True, umask=0o022)
    node.start_until_ready(pod, sidecar)


def test_the_shared_service_needs_tls_and_a_token_and_keeps_state_in_valkey(
    node, rendered, tmp_path
):
    objects, authority = rendered("shared"), Authority(tmp_path)
    server = authority.issue("server")
    node.sources |= {
        "toolcar-tls": {"tls.crt": server.cert.read_text(), "tls.key": server.key.read_text()},
        "toolcar-callers": {"callers.toml": '[callers.agent]\ntokens = ["the-token"]'},
        "toolcar-valkey": {"password": "abc123"},
        "toolcar-tools": {
            "handlers.py": """
                import os
                from toolcar import tool

                @tool
                def draw() -> str:
                    assert "abc123" not in str(os.environ)
                    return os.urandom(8).hex()
            """
        },
    }
    store = objects["StatefulSet", "toolcar-valkey"]["spec"]["template"]["spec"]
    (valkey,) = store["containers"]
    # The test's own copy may be where only root can run it, and takes no other machine's calls.
    valkey["securityContext"]["runAsUser"] = os.geteuid()
    valkey["args"] += ["--bind", "127.0.0.1"]
    node.start(store, valkey, command=[program(valkey["command"][0])])
    eventually(lambda: "Ready to accept" in node.log(valkey).read_text())

    pod = objects["Deployment", "toolcar"]["spec"]["template"]["spec"]
    address, tls = node.address(50051), authority.channel_credentials()
    drawn = []
    for _ in range(2):
        replica = node.start_until_ready(pod, pod["containers"][0])
        with Client(address, credentials=tls, connect_timeout=20) as stranger:
            assert stranger.call("draw").error.code.name == "PERMISSION_DENIED"
        with Client(address, credentials=tls, token="the-token", connect_timeout=20) as client:
            drawn.append(client.call("draw", idempotency_key="once").value)
        replica.terminate()
        assert replica.wait(pod["terminationGracePeriodSeconds"]) == 0
        shutil.rmtree(node.root / "var/lib/toolcar")
    assert drawn[0] == drawn[1]
