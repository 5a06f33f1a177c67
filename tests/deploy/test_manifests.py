"""A real kube-apiserver judges the manifests, applied with the commands in the docs."""

import contextlib
import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from certificates import Authority
from harness import ROOT, eventually, program

pytestmark = pytest.mark.timeout(300)

BLOCKS = re.findall(r"```sh\n(kubectl.*?)```", (ROOT / "docs/deployment.md").read_text(), re.DOTALL)


@contextlib.contextmanager
def running(name, log, **flags):
    words = [f"--{flag.replace('_', '-')}={value}" for flag, value in flags.items()]
    with log.open("wb") as output:
        process = subprocess.Popen([program(name), *words], stdout=output, stderr=output)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


@pytest.fixture(scope="module")
def shell(tmp_path_factory, free_port):
    """Runs commands whose `kubectl` reaches a cluster with no nodes, in a restricted namespace."""
    folder = tmp_path_factory.mktemp("cluster")
    authority = Authority(folder)
    server = authority.issue("server")
    store, peers = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    port = free_port()
    (folder / "users.csv").write_text("admin-token,admin,1,system:masters\n")
    (folder / "callers.toml").write_text("")
    (folder / "deploy").symlink_to(ROOT / "deploy")
    cluster = {"server": f"https://127.0.0.1:{port}", "certificate-authority": str(authority.cert)}
    context = {"cluster": "test", "user": "test", "namespace": "strict"}
    configuration = {
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": {"token": "admin-token"}}],
        "contexts": [{"name": "test", "context": context}],
        "current-context": "test",
    }
    (folder / "kubeconfig").write_text(json.dumps(configuration))
    path = os.pathsep.join([str(Path(program("kubectl")).parent), os.environ["PATH"]])
    environment = {"PATH": path, "HOME": str(folder), "KUBECONFIG": str(folder / "kubeconfig")}

    def run(script, text=""):
        return subprocess.run(
            ["sh", "-ec", script],
            input=text,
            cwd=folder,
            env=environment,
            capture_output=True,
            text=True,
        )

    with (
        running(
            "etcd",
            folder / "etcd.log",
            data_dir=folder / "etcd",
            listen_client_urls=store,
            advertise_client_urls=store,
            listen_peer_urls=peers,
            initial_advertise_peer_urls=peers,
            initial_cluster=f"default={peers}",
            unsafe_no_fsync="true",
        ),
        running(
            "kube-apiserver",
            log := folder / "apiserver.log",
            etcd_servers=store,
            bind_address="127.0.0.1",
            advertise_address="127.0.0.1",
            endpoint_reconciler_type="none",
            secure_port=port,
            tls_cert_file=server.cert,
            tls_private_key_file=server.key,
            token_auth_file=folder / "users.csv",
            authorization_mode="RBAC",
            service_account_issuer="https://localhost",
            service_account_key_file=server.cert,
            service_account_signing_key_file=server.key,
            service_cluster_ip_range="10.96.0.0/24",
        ) as apiserver,
    ):

        def is_ready():
            assert apiserver.poll() is None, log.read_text()
            return run("sleep 0.3; kubectl get --raw /readyz").returncode == 0

        eventually(is_ready, 200)
        prepared = run("""
            kubectl create namespace strict
            kubectl label namespace strict pod-security.kubernetes.io/enforce=restricted \\
                pod-security.kubernetes.io/warn=restricted
            kubectl create serviceaccount default
        """)
        assert prepared.returncode == 0, prepared.stderr
        yield run


def pod_of(workload):
    """What its controller would create. Only a pod is refused; a workload is just warned of."""
    pod = {"apiVersion": "v1", "kind": "Pod", **workload["spec"]["template"]}
    pod["metadata"]["name"] = workload["metadata"]["name"]
    for claim in workload["spec"].get("volumeClaimTemplates", ()):
        name = claim["metadata"]["name"]
        volume = {"name": name, "persistentVolumeClaim": {"claimName": name}}
        pod["spec"].setdefault("volumes", []).append(volume)
    return pod


@pytest.mark.parametrize(("folder", "pods"), [("sidecar", 1), ("shared", 2)])
def test_the_restricted_level_accepts_every_object_and_pod(shell, rendered, folder, pods):
    (commands,) = [block for block in BLOCKS if f"deploy/{folder}" in block]
    applied = shell(commands)
    assert (applied.returncode, applied.stderr) == (0, "")

    workloads = [each for each in rendered(folder).values() if "template" in each.get("spec", ())]
    assert len(workloads) == pods
    for pod in map(pod_of, workloads):
        created = shell("kubectl create -f -", json.dumps(pod))
        assert (created.returncode, created.stderr) == (0, "")
        for name in re.findall(r'"(?:secretName|secretKeyRef".*?"name)": "(.*?)"', json.dumps(pod)):
            assert shell(f"kubectl get secret {name}").returncode == 0


def test_the_same_cluster_refuses_a_sidecar_that_runs_as_root(shell, rendered):
    pod = pod_of(rendered("sidecar")["Deployment", "agent"])
    pod["metadata"]["name"] = "as-root"
    pod["spec"]["initContainers"][0]["securityContext"]["runAsUser"] = 0
    refused = shell("kubectl create -f -", json.dumps(pod))
    assert refused.returncode != 0
    assert 'violates PodSecurity "restricted' in refused.stderr


def test_the_service_and_its_autoscaler_find_the_deployment(rendered):
    objects = rendered("shared")
    target = objects["HorizontalPodAutoscaler", "toolcar"]["spec"]["scaleTargetRef"]
    pod = objects[target["kind"], target["name"]]["spec"]["template"]
    service = objects["Service", "toolcar"]["spec"]
    assert service["selector"].items() <= pod["metadata"]["labels"].items()
    (container,) = pod["spec"]["containers"]
    assert service["ports"][0]["targetPort"] in [port["name"] for port in container["ports"]]
