"""A tool folder behind a pipeline, with or without a front."""

import asyncio
import contextlib
import gc
from collections.abc import AsyncIterator
from dataclasses import asdict, dataclass, field
from pathlib import Path

from toolcar.app.settings import Settings
from toolcar.context.assembly import LeanContext
from toolcar.core import log, redaction
from toolcar.core.failure import SetupError
from toolcar.executors.python.jobs import JobRunner
from toolcar.executors.python.warden_link import WardenLink
from toolcar.folder.files import FolderFiles, read_folder
from toolcar.folder.loader import LoadedFolder, Loader
from toolcar.guards.assembly import Guards
from toolcar.pipeline.catalog import Catalog
from toolcar.pipeline.pipeline import Pipeline
from toolcar.recording.opening import Recorder, open_recorder
from toolcar.state.opening import open_state
from toolcar.telemetry.opening import Readings, open_telemetry


@dataclass
class Sidecar:
    folder: Path
    settings: Settings
    warden: WardenLink
    serving: bool
    pipeline: Pipeline = field(init=False)
    context: LeanContext = field(init=False)
    recorder: Recorder = field(init=False)
    loaded: LoadedFolder = field(default_factory=LoadedFolder)
    # The longest that any call may still take, even one to a tool of an earlier load.
    longest_timeout: float = 0.0
    may_have_changed: asyncio.Event = field(default_factory=asyncio.Event)
    # As last tried. None if the next load is wanted whatever the files say.
    _files: FolderFiles | None = None
    _retiring: set[asyncio.Task[None]] = field(default_factory=set)

    async def load(self) -> bool:
        """Switch to the folder as it is now, if that is new. On SetupError nothing changes."""
        files = await asyncio.to_thread(read_folder, self.folder)
        if files == self._files and not any(up.files_changed() for up in self.loaded.upstreams):
            return False
        self._files = files
        limits, offload = self.settings.limits, self.pipeline.pacer.offload
        loader = Loader(files, self.warden, limits, offload, self.serving, self.request_reload)
        previous, self.loaded = self.loaded, await loader.load()
        tools = [*self.context.built_in_tools(self.loaded.tools), *self.loaded.tools]
        self.recorder.use(tools)
        self.pipeline.catalog = Catalog(tools, strict=self.settings.strict)
        self.longest_timeout = max([self.longest_timeout, *(t.settings.timeout for t in tools)])
        retiring = asyncio.create_task(self._retire(previous))
        self._retiring.add(retiring)
        retiring.add_done_callback(self._retiring.discard)
        if previous.tools:
            # Contracts are cycles that hold native memory, and an idle sidecar never collects.
            retiring.add_done_callback(lambda _: gc.collect())
        return True

    def request_reload(self) -> None:
        self._files = None
        self.may_have_changed.set()

    async def reload(self) -> None:
        try:
            if await self.load():
                log.info("reloaded", tools=len(self.loaded.tools))
        except Exception as error:
            why = {"reason": str(error)} if type(error) is SetupError else redaction.describe(error)
            log.error("reload failed; the earlier tools are still served", **why)

    def worker_counts(self) -> dict[str, int]:
        pools = [pool for module in self.loaded.modules for pool in module.pools.values()]
        busy = sum(pool.busy for pool in pools)
        return {"busy": busy, "idle": sum(map(len, pools)) - busy}

    async def close(self) -> None:
        await asyncio.gather(*self._retiring, self._retire(self.loaded))

    async def _retire(self, loaded: LoadedFolder) -> None:
        await self.pipeline.settle()
        await loaded.resources.aclose()


@contextlib.asynccontextmanager
async def open_sidecar(
    folder: Path,
    settings: Settings,
    warden: WardenLink,
    *,
    serving: bool,
) -> AsyncIterator[Sidecar]:
    """Raises SetupError. Unless `serving`, it keeps no spare workers and leaves no state."""
    redaction.show_values = settings.show_values
    sidecar = Sidecar(folder, settings, warden, serving)
    async with contextlib.AsyncExitStack() as stack:
        enter = stack.enter_async_context
        stack.push_async_callback(warden.close)
        jobs = stack.enter_context(contextlib.closing(JobRunner(warden)))
        state = await enter(open_state(settings.storage, folder, serving=serving))
        guards = Guards(settings.guards, state, jobs)
        readings = Readings(sidecar.worker_counts, warden.deaths.copy, guards.breaker_states)
        observers = await enter(open_telemetry(settings.telemetry, readings, serving=serving))
        limits = asdict(settings.limits) | asdict(settings.workers) | {"repair": settings.repair}
        sidecar.recorder = await enter(open_recorder(settings.recording, limits, jobs))
        sidecar.context = LeanContext(settings.context, state, jobs)
        sidecar.pipeline = Pipeline(
            jobs,
            settings.limits,
            repair=settings.repair,
            observers=[*observers, *sidecar.recorder.observers],
            screens=guards.screens,
            guards=[*sidecar.context.steps, *guards.guards],
        )
        stack.push_async_callback(sidecar.close)
        await sidecar.load()
        yield sidecar
