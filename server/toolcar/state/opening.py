"""Chooses where state lives."""

import contextlib
from collections.abc import AsyncIterator
from pathlib import Path

from toolcar.core.failure import needing_extra
from toolcar.state.embedded import open_embedded
from toolcar.state.settings import StateSettings, check_amounts
from toolcar.state.store import State


@contextlib.asynccontextmanager
async def open_state(
    settings: StateSettings, folder: Path, *, serving: bool
) -> AsyncIterator[State]:
    """Unless `serving`, the state is private to this process and ends with it."""
    check_amounts(settings)
    async with open_embedded(settings, folder if serving else None) as embedded:
        if not (serving and settings.state):
            yield embedded
            return
        with needing_extra("redis", "--state"):
            from toolcar.state.shared import open_shared
        async with open_shared(settings.state, settings, embedded.runs) as shared:
            yield shared
