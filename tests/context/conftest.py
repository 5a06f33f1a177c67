import sys
from pathlib import Path

import pytest

import harness

HERE = Path(__file__).parent
sys.path += [str(HERE), str(harness.ROOT)]


@pytest.fixture(scope="session")
def shop_folder():
    return HERE / "tools"


@pytest.fixture(scope="module")
def shop(shop_folder):
    with harness.Sidecar(shop_folder) as sidecar:
        yield sidecar
