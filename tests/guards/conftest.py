import asyncio
import uuid
from pathlib import Path

import pytest

from harness import Sidecar
from toolcar.contracts.json_schema import JsonSchemaContract
from toolcar.core.call import Call
from toolcar.core.settings import Limits, ToolSettings
from toolcar.core.tool import Tool
from toolcar.guards.assembly import Guards
from toolcar.guards.settings import GuardSettings
from toolcar.pipeline.catalog import Catalog
from toolcar.pipeline.pipeline import Pipeline
from toolcar.state.opening import open_state
from toolcar.state.settings import StateSettings
from valkey import Valkey

TOOLS = Path(__file__).parent / "tools"


class Account(str):
    """A name that no other test uses, as an account, a run id or a key."""

    folder: Path

    @property
    def effects(self):
        """The process id of each run of a tool on this account."""
        path = self.folder / self
        return [int(pid) for pid in path.read_text().split()] if path.exists() else []

    def release(self):
        (self.folder / f"{self}.go").touch()


@pytest.fixture(scope="session")
def effects(tmp_path_factory):
    return tmp_path_factory.mktemp("effects")


@pytest.fixture
def me(effects):
    account = Account(uuid.uuid4().hex)
    account.folder = effects
    return account


@pytest.fixture(scope="session")
def serve(effects):
    def start(*flags, **env):
        return Sidecar(TOOLS, *flags, env={"EFFECTS": str(effects), **env})

    return start


@pytest.fixture(scope="module", params=["embedded", "valkey"])
def replica(request, serve, tmp_path_factory):
    """Starts sidecars that all have the same store."""
    if request.param == "embedded":
        home = str(tmp_path_factory.mktemp("state"))
        yield lambda *flags: serve(*flags, XDG_STATE_HOME=home)
    else:
        with Valkey() as valkey:
            yield lambda *flags: serve("--state", valkey.url, "--state-patience", 20, *flags)


@pytest.fixture(scope="module")
def sidecar(replica):
    with replica("--breaker-pause", 1) as started:
        yield started


class Bench:
    """The real pipeline and guards in this process, for outcomes that must be scripted."""

    def __init__(self, guards, state):
        self.guards, self.state = guards, state
        self.pipeline = Pipeline(inline, Limits(), screens=guards.screens, guards=guards.guards)

    def add(self, executor, name="tool", schema=None, **settings):
        contract = JsonSchemaContract(schema or {"additionalProperties": True}, {})
        tool = Tool(name, "", ToolSettings(name, **{"timeout": 60, **settings}), contract, executor)
        self.pipeline.catalog = Catalog([*self.pipeline.catalog.tools.values(), tool])

    async def call(self, arguments="{}", name="tool", **fields):
        return await self.pipeline.run(Call(name, arguments, **fields))

    async def code(self, *arguments, **fields):
        failure = (await self.call(*arguments, **fields)).failure
        return failure.code.name if failure else "OK"


async def inline(call, function, *arguments):
    return function(*arguments)


@pytest.fixture
def on_bench():
    """Runs `scenario(bench)` with these settings of the guards."""

    def run(scenario, storage=None, **settings):
        async def main():
            async with open_state(storage or StateSettings(), TOOLS, serving=False) as state:
                return await scenario(
                    Bench(Guards(GuardSettings(**settings), state, inline), state)
                )

        return asyncio.run(main())

    return run
