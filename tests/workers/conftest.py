from pathlib import Path

import pytest

from harness import Sidecar


@pytest.fixture(scope="session")
def faulty_folder():
    return Path(__file__).parent / "faulty"


@pytest.fixture(scope="module")
def faulty(faulty_folder):
    with Sidecar(faulty_folder, "--worker-memory-mb", 200, "--breaker-failures", 0) as sidecar:
        yield sidecar
