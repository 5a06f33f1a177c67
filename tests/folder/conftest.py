import asyncio
import contextlib

import pytest

from harness import write_folder
from toolcar.app.settings import Settings
from toolcar.executors.python.jobs import JobRunner
from toolcar.executors.python.warden_link import WardenLink
from toolcar.folder.files import read_folder
from toolcar.folder.loader import Loader


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    """Loads {path: content} as a tool folder, with real workers, and gives the tools by name."""
    settings = Settings()
    warden = WardenLink(settings.workers)

    async def tools(files):
        folder = read_folder(write_folder(tmp_path_factory.mktemp("tools"), files))
        with contextlib.closing(JobRunner(warden)) as jobs:
            loaded = await Loader(folder, warden, settings.limits, jobs, False, lambda: None).load()
        await loaded.resources.aclose()
        return {tool.name: tool for tool in loaded.tools}

    with asyncio.Runner() as runner:
        yield lambda files: runner.run(tools(files))
        runner.run(warden.close())
