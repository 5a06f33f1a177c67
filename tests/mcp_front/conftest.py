from pathlib import Path

import pytest

from harness import Sidecar


@pytest.fixture(scope="session")
def tools():
    return Path(__file__).parent / "tools"


@pytest.fixture(scope="module")
def sidecar(tools):
    flags = "--mcp-listen", "127.0.0.1:0", "--mcp-allowed-hosts", "tools.example, b.example:8443"
    with Sidecar(tools, *flags) as sidecar:
        yield sidecar


@pytest.fixture(scope="module")
def url(sidecar):
    return f"http://{sidecar.ready['mcp']}/mcp"
