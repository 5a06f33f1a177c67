"""The life of `toolcar replay`: a folder behind a pipeline that has no front and no memory."""

import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import BinaryIO

from toolcar.app.settings import Settings
from toolcar.app.sidecar import open_sidecar
from toolcar.core.call import Call, Outcome
from toolcar.core.failure import SetupError
from toolcar.executors.python.warden_link import WardenLink
from toolcar.folder.config import did_you_mean
from toolcar.pipeline.pipeline import Pipeline
from toolcar.recording.files import Recording
from toolcar.recording.format import CallRecord, Dropped, encode_lines
from toolcar.recording.headers import make_header
from toolcar.recording.replay.replayer import HoldBack, Replayer


async def replay(
    recording: Recording,
    folder: Path,
    settings: Settings,
    out: BinaryIO,
    *,
    allowed: Collection[str],
    hidden: Mapping[str, str],
    on_call: Callable[[CallRecord], None],
) -> None:
    """Of the tools with side effects, only the `allowed` ones are run. Raises SetupError."""
    warden = WardenLink(settings.workers)
    async with open_sidecar(folder, settings, warden, serving=False) as sidecar:
        catalog, hold_back = sidecar.pipeline.catalog, HoldBack(allowed)
        for name in set(allowed) - catalog.tools.keys():
            raise SetupError(f"--run {name}: no such tool. {did_you_mean(name, catalog.tools)}")
        # The breaker, quotas and loop guards would make one call's outcome depend on the others.
        pipeline = Pipeline(
            sidecar.pipeline.pacer.offload,
            settings.limits,
            repair=settings.repair,
            guards=[*sidecar.context.steps, hold_back],
        )
        pipeline.catalog = catalog

        async def run(call: Call) -> Outcome:
            # The last call's timeout may have cost a worker, which is not this call's fault.
            for module in sidecar.loaded.modules:
                await module.ready()
            call.received = time.monotonic()
            return await pipeline.run(call)

        limits = asdict(settings.limits) | asdict(settings.workers)
        limits |= {"repair": settings.repair, "run": sorted(allowed), "given": sorted(hidden)}
        header = make_header("replay", recording.header.id, catalog.tools.values(), limits)
        out.write(encode_lines([header]))
        replayer = Replayer(catalog.tools, run, hold_back, hidden)
        for recorded in recording.calls():
            known = recording.tools.get(recorded.tool)
            record = await replayer.replay(recorded, known.safe if known else ())
            out.write(encode_lines([record]))
            on_call(record)
        out.write(encode_lines([Dropped(recording.dropped + recording.damaged)]))
