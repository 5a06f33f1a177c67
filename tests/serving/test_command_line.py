import json
import os
import shlex
import subprocess
import sys

import pytest

from harness import QUICKSTART, ROOT, TOOLCAR, Sidecar, program, toolcar


def test_call_prints_the_content_and_exits_by_the_outcome(quickstart):
    call = ["call", "query_resource_summary", "--address", quickstart.address]
    good = toolcar(*call, "-", input="{resource_key: 'orders-db'}")
    assert (good.returncode, json.loads(good.stdout)["window_days"]) == (0, 30)
    assert "repaired" in good.stderr

    bad = toolcar(*call, '{"resource_key": ""}', "--json")
    assert (bad.returncode, json.loads(bad.stdout)["error"]["code"]) == (1, "INVALID_RESOURCE_KEY")


def test_call_on_a_folder_shows_the_exception(leaky_folder):
    done = toolcar("call", "fail", '{"how": "raise", "secret": "abc"}', "--dir", leaky_folder)
    assert "RuntimeError: password=abc" in done.stderr


def test_list(quickstart):
    listing = toolcar("list", "--address", quickstart.address).stdout
    assert "query_resource_summary(resource_key, window_days?)" in listing
    definitions = json.loads(toolcar("list", "--dir", QUICKSTART, "--json").stdout)
    assert definitions == quickstart.client.list_tools().definitions


def test_export_check_fails_with_a_diff_when_stale(tmp_path):
    folder, committed = tmp_path / "tools", tmp_path / "tools.json"
    toolcar("init", folder)
    export = ["export", folder, "--format", "anthropic"]
    committed.write_text("\ufeff" + toolcar(*export).stdout, newline="\r\n")
    assert toolcar(*export, "--check", committed).returncode == 0
    assert toolcar("check", folder, "--save", tmp_path / "snapshot").returncode == 0

    contract = folder / "tools.proto"
    contract.write_text(contract.read_text().replace("max_len: 64", "max_len: 8"))
    stale = toolcar(*export, "--check", committed)
    assert stale.returncode == 1
    assert any(line.startswith("+") and "8" in line for line in stale.stdout.splitlines())
    broken = toolcar("check", folder, "--against", tmp_path / "snapshot")
    assert broken.returncode == 1
    assert "error: greet input.name" in broken.stdout

    assert toolcar("check", folder, "--save", tmp_path / "snapshot").returncode == 0
    assert "is not a snapshot" in toolcar("check", folder, "--save", contract).stderr
    assert "max_len: 8" in contract.read_text()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["serve", "{}/absent"], "is not a folder"),
        (["serve", "{}"], "has no tools"),
        (["serve", QUICKSTART, "--listen", "50051"], "HOST:PORT"),
        (["serve", QUICKSTART, "--max-workers", "0"], "--max-workers must be above zero"),
        (["list", "--address", "unix:{}/absent"], "absent"),
        (["list", "--address", "http://127.0.0.1:1"], "neither HOST:PORT nor unix:PATH"),
        (["export", QUICKSTART, "--format", "claude"], "anthropic"),
        (["init", ROOT / "server/toolcar/cli/starter"], "exists already"),
    ],
)
def test_a_mistake_gets_a_message_and_no_traceback(tmp_path, words, message):
    done = toolcar(*(str(word).format(tmp_path) for word in words))
    assert done.returncode == 1
    assert message in done.stderr
    assert "Traceback" not in done.stderr


def test_serve_takes_variables_and_prints_a_line_to_paste(tmp_path):
    variables = {
        "TOOLCAR_LISTEN": f"unix:{tmp_path}/a,unix:{tmp_path}/b",
        "TOOLCAR_PORT": "tcp://x",
    }
    command = [*TOOLCAR, "serve", QUICKSTART]
    with subprocess.Popen(
        command, env=os.environ | variables, stdout=subprocess.PIPE, text=True
    ) as serve:
        try:
            serve.stdout.readline()
            pasted = subprocess.check_output(shlex.split(serve.stdout.readline()))
            assert json.loads(pasted)["resource_key"] == "orders-db"
            assert (tmp_path / "b").exists()
        finally:
            serve.terminate()


def test_the_demo_shows_each_kind_of_outcome():
    shown = subprocess.check_output([sys.executable, ROOT / "examples/demo.py"], text=True)
    for expected in (
        "healthy",
        "INVALID_RESOURCE_KEY",
        "DEADLINE_EXCEEDED",
        "WORKER_CRASHED",
        '< "yes"',
    ):
        assert expected in shown


@pytest.mark.timeout(600)
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_works_installed_outside_the_checkout(tmp_path, source):
    def run(*command):
        subprocess.run(list(map(str, command)), check=True, cwd=tmp_path, capture_output=True)

    if source == "wheel":
        run(sys.executable, "-m", "build", ROOT, "--outdir", tmp_path)
        (requirement,) = tmp_path.glob("*.whl")
    else:
        program("git")
        if not (ROOT / ".git").exists():
            pytest.skip("this is not a git checkout")
        requirement = f"git+file://{ROOT}"
    run(sys.executable, "-m", "venv", "--without-pip", "venv")
    run(
        sys.executable,
        "-m",
        "pip",
        "--python",
        "venv/bin/python",
        "install",
        "--no-compile",
        requirement,
    )
    installed = str(tmp_path / "venv/bin/toolcar")
    run(installed, "init", "tools")
    with Sidecar(tmp_path / "tools", command=[installed]) as sidecar:
        assert sidecar.call("greet", {"name": "world"}).value == {"text": "Hello, world!"}
        assert sidecar.call("word_count", {"text": "a b"}).value == 2


def test_a_wrong_command_line_points_to_its_help():
    refused = toolcar("list", "my-tools")
    assert refused.returncode == 2
    assert "`toolcar list --help`" in refused.stderr
