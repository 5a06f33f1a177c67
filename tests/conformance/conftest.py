"""Builds the Go and TypeScript clients, once, also in a fresh clone."""

import subprocess
import sys

import pytest

from harness import ROOT, program

GO, TYPESCRIPT = ROOT / "client" / "go", ROOT / "client" / "typescript"


@pytest.fixture(scope="session")
def run():
    """Run a program to its successful end, and return what it printed."""

    def run(name, *arguments, **options):
        command = [program(str(name)), *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.fixture(scope="session")
def typescript_client(run):
    program("node")
    installed = TYPESCRIPT / "node_modules" / ".package-lock.json"
    locked = TYPESCRIPT / "package-lock.json"
    if not installed.exists() or installed.stat().st_mtime < locked.stat().st_mtime:
        run("npm", "ci", "--no-audit", "--no-fund", cwd=TYPESCRIPT)
    run("npm", "run", "build", cwd=TYPESCRIPT)
    return TYPESCRIPT


@pytest.fixture(scope="session")
def go_runner(run, tmp_path_factory):
    binary = tmp_path_factory.mktemp("go") / "runner"
    run("go", "build", "-o", binary, "./internal/conformance", cwd=GO)
    return [binary]


@pytest.fixture(scope="session")
def typescript_runner(typescript_client):
    return [program("node"), typescript_client / "build" / "conformance.js"]


@pytest.fixture(scope="session")
def python_runner():
    return [sys.executable, ROOT / "conformance" / "python_runner.py"]
