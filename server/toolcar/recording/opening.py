"""The sidecar's way in. With recording off, nothing else of this package is imported."""

import contextlib
from collections.abc import AsyncIterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from toolcar.core.call import Offload, Step
from toolcar.core.failure import SetupError
from toolcar.core.settings import MIB
from toolcar.core.tool import Tool
from toolcar.recording.settings import RecordSettings


class Recorder:
    """This one records nothing."""

    observers: Sequence[Step] = ()

    def use(self, tools: Sequence[Tool]) -> None:
        """Called at each load of the folder, before its tools take calls."""


@contextlib.asynccontextmanager
async def open_recorder(
    settings: RecordSettings, limits: Mapping[str, Any], offload: Offload
) -> AsyncIterator[Recorder]:
    if not settings.record:
        yield Recorder()
        return
    if not 0 < settings.record_max_mb < 1e9 or not 1 <= settings.record_keep <= 10_000:
        raise SetupError("--record-max-mb must be above 0, and --record-keep from 1 to 10000.")
    from toolcar.recording.record.journal import Journal
    from toolcar.recording.record.recorder import LiveRecorder

    # Resolved, so that rotation moves the file and not a link to it.
    path = Path(settings.record).resolve()
    journal = Journal(path, int(settings.record_max_mb * MIB), settings.record_keep)
    recorder = LiveRecorder(journal, limits, offload)
    try:
        yield recorder
    finally:
        await recorder.close()
