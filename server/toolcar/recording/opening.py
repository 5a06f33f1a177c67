import contextlib
from collections.abc import AsyncIterator, Mapping, Sequence
from typing import Any

from toolcar.core.call import Offload, Step
from toolcar.core.tool import Tool
from toolcar.recording.settings import RecordSettings


class Recorder:
    def __init__(self) -> None:
        self.observers: list[Step] = []

    def use(self, tools: Sequence[Tool]) -> None:
        """Called at each load of the folder, before its tools take calls."""


@contextlib.asynccontextmanager
async def open_recorder(
    settings: RecordSettings, limits: Mapping[str, Any], offload: Offload
) -> AsyncIterator[Recorder]:
    yield Recorder()
