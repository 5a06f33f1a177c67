"""Chooses where state lives."""

import contextlib
from collections.abc import AsyncIterator
from pathlib import Path

from toolcar.state.embedded import open_embedded
from toolcar.state.settings import StateSettings
from toolcar.state.store import State


@contextlib.asynccontextmanager
async def open_state(
    settings: StateSettings, folder: Path, *, serving: bool
) -> AsyncIterator[State]:
    """Unless `serving`, the state is private to this process and ends with it."""
    async with open_embedded(settings, folder if serving else None) as state:
        yield state
