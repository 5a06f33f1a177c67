"""The examples in the README and the main pages run as written, and no link is broken."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from harness import QUICKSTART, ROOT, Sidecar, program, write_folder

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("client/*/README.md")]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


def run_console(page, folder, address=""):
    """Run each `$` line. JSON below it is what it must print."""
    sessions = "".join(blocks(page, "console")).replace("127.0.0.1:50051", address)
    commands = re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", sessions.replace(".venv/bin/", ""), re.M)
    assert commands
    for command, expected in commands:
        path = [Path(sys.executable).parent, os.environ["PATH"]]
        if "grpcurl" in command:
            path.insert(0, Path(program("grpcurl")).parent)
        env = os.environ | {"PATH": os.pathsep.join(map(str, path)), "TOOLCAR_ADDRESS": address}
        done = subprocess.run(command, shell=True, cwd=folder, env=env, capture_output=True)
        assert done.returncode == ('"error"' in expected), done.stderr
        if expected:
            assert json.loads(done.stdout) == json.loads(expected)


@pytest.mark.parametrize("page", ["README.md", "docs/api.md"])
def test_calls_to_the_quickstart(page):
    with Sidecar(QUICKSTART) as sidecar:
        run_console(page, ROOT, sidecar.address)


def test_writing_tools(tmp_path):
    files = {
        re.search(r"file: (\S+)", code)[1]: code
        for code in blocks("docs/tools.md", "(?:proto|python|toml)")
    }
    run_console("docs/tools.md", write_folder(tmp_path, files))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    text = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(), flags=re.S)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", text)
    assert [target for target in targets if not (page.parent / target).exists()] == []
