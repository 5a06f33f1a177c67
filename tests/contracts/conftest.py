from pathlib import Path

import pytest

from harness import Sidecar


@pytest.fixture(scope="session")
def kinds():
    with Sidecar(
        Path(__file__).parent / "kinds", "--no-repair", "--breaker-failures", 0
    ) as sidecar:
        yield sidecar
