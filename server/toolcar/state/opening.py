"""Chooses where state lives."""

from contextlib import AbstractAsyncContextManager
from pathlib import Path

from toolcar.core.failure import SetupError, needing_extra
from toolcar.state.embedded import open_embedded
from toolcar.state.settings import StateSettings, check_amounts
from toolcar.state.store import State


def open_state(
    settings: StateSettings, folder: Path, *, serving: bool
) -> AbstractAsyncContextManager[State]:
    """Unless `serving`, the state is private to this process and ends with it."""
    check_amounts(settings)
    if serving and settings.state == "":
        raise SetupError("--state (TOOLCAR_STATE) is empty. Give a URL, or leave it out.")
    if not (serving and settings.state):
        return open_embedded(settings, folder if serving else None)
    with needing_extra("redis", "--state"):
        from toolcar.state.shared import open_shared
    return open_shared(settings.state, settings)
