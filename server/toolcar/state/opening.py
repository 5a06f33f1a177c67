import contextlib
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from toolcar.state.settings import StateSettings


@contextlib.asynccontextmanager
async def open_state(settings: StateSettings, folder: Path, *, serving: bool) -> AsyncIterator[Any]:
    yield None
