"""Turns a folder's files into tools, or into a list of its mistakes."""

import asyncio
import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from toolcar.contracts.proto.compiler import compile_protos
from toolcar.contracts.proto.descriptors import Descriptors
from toolcar.contracts.proto.rpcs import Rpc, find_rpcs
from toolcar.core.call import Offload
from toolcar.core.failure import SetupError
from toolcar.core.settings import Limits
from toolcar.core.tool import Tool
from toolcar.executors.python.module import HandlerInfo, Module
from toolcar.executors.python.warden_link import WardenLink
from toolcar.folder.config import Config
from toolcar.folder.files import FolderFiles, handler_modules
from toolcar.folder.handlers import Pairing, pair
from toolcar.folder.mistakes import clash, find_mistakes
from toolcar.folder.upstreams import Upstream, load_upstream, secret_variables
from toolcar.reading import Names


@dataclass
class LoadedFolder:
    """The tools of one version of a folder, and what runs them."""

    tools: list[Tool] = field(default_factory=list)
    modules: list[Module] = field(default_factory=list)
    upstreams: list[Upstream] = field(default_factory=list)
    resources: contextlib.AsyncExitStack = field(default_factory=contextlib.AsyncExitStack)


@dataclass
class Loader:
    """Loads once. Unless `warm`, each module starts only the one worker that it must."""

    files: FolderFiles
    warden: WardenLink
    limits: Limits
    offload: Offload
    warm: bool
    request_reload: Callable[[], None]
    loaded: LoadedFolder = field(default_factory=LoadedFolder)
    mistakes: list[str] = field(default_factory=list)

    async def load(self) -> LoadedFolder:
        """Raises SetupError."""
        try:
            await self._load(Config(self.files.config))
        except BaseException:
            await self.loaded.resources.aclose()
            raise
        return self.loaded

    async def _load(self, config: Config) -> None:
        counts = await asyncio.to_thread(handler_modules, self.files)
        # Workers import while the contracts compile.
        imports = asyncio.gather(*(self._import(file, n, config) for file, n in counts.items()))
        rpcs, handlers = await asyncio.gather(self._compile(), imports)
        self._stop_at_mistakes()

        index = self._index(rpcs)
        pairings = self._pair(zip(self.loaded.modules, handlers, strict=True), index, config)
        await asyncio.gather(*(self._connect(name, rpcs, config) for name in config.upstreams))
        self._stop_at_mistakes()

        self.mistakes += find_mistakes(
            rpcs, pairings, self.loaded.tools, self.loaded.upstreams, config
        )
        self._stop_at_mistakes()

        rpc_names = Names(index)
        await asyncio.gather(*(self._bind(m, pairings, rpc_names) for m in self.loaded.modules))
        self._stop_at_mistakes()
        if not self.loaded.tools and not any(u.incomplete for u in self.loaded.upstreams):
            raise SetupError(f"{self.files.root} has no tools. Mark a function with `@tool`.")

    async def _connect(self, name: str, rpcs: list[Rpc], config: Config) -> None:
        upstream = Upstream(
            name,
            config,
            self.files.root,
            self.limits,
            self.offload,
            rpcs,
            self.loaded.resources,
            self.request_reload,
        )
        self.loaded.upstreams.append(upstream)
        with self._noting_mistakes():
            tools = await load_upstream(upstream)
            self.loaded.tools += tools

    async def _compile(self) -> list[Rpc]:
        with self._noting_mistakes():
            return await asyncio.to_thread(_rpcs_of, self.files)
        return []

    async def _import(self, file: str, tool_count: int, config: Config) -> list[HandlerInfo]:
        module = Module(
            self.warden,
            root=str(self.files.root),
            file=file,
            sources=self.files.sources,
            max_result_bytes=self.limits.max_result_bytes,
            secret_variables=secret_variables(config),
        )
        self.loaded.modules.append(module)
        self.loaded.resources.callback(module.close)
        with self._noting_mistakes():
            return await module.load(min(tool_count + 1, 3) if self.warm else 1)
        return []

    def _index(self, rpcs: list[Rpc]) -> dict[str, Rpc]:
        """The rpcs by the names that a handler can have: the tool's, or else the rpc's own."""
        index: dict[str, Rpc] = {}
        for rpc in rpcs:
            if (first := index.setdefault(rpc.settings["name"], rpc)) is not rpc:
                self.mistakes.append(clash(rpc.settings["name"], rpc.place, first.place))
        return {rpc.name: rpc for rpc in rpcs} | index

    def _pair(
        self,
        found: Iterable[tuple[Module, list[HandlerInfo]]],
        index: dict[str, Rpc],
        config: Config,
    ) -> list[Pairing]:
        pairings = []
        for module, handlers in found:
            for handler in handlers:
                with self._noting_mistakes():
                    pairings.append(pair(module, handler, index, config))
        return pairings

    async def _bind(self, module: Module, pairings: list[Pairing], rpc_names: Names) -> None:
        own = {pairing.handler.key: pairing for pairing in pairings if pairing.module is module}
        with self._noting_mistakes():
            plans = await asyncio.to_thread(lambda: {k: p.plan(rpc_names) for k, p in own.items()})
            learnt = await module.bind(plans, warm=self.warm)
            tools = await asyncio.to_thread(self._tools, own, learnt)
            self.loaded.tools += tools

    def _tools(self, pairings: Mapping[str, Pairing], learnt: Mapping[str, Any]) -> list[Tool]:
        tools = []
        for key, pairing in pairings.items():
            with self._noting_mistakes():
                tools.append(pairing.tool(learnt[key]))
        return tools

    @contextlib.contextmanager
    def _noting_mistakes(self) -> Iterator[None]:
        try:
            yield
        except SetupError as error:
            self.mistakes.append(str(error))

    def _stop_at_mistakes(self) -> None:
        if self.mistakes:
            raise SetupError("\n".join(dict.fromkeys(self.mistakes)))


def _rpcs_of(files: FolderFiles) -> list[Rpc]:
    serialized, paths = compile_protos(files.protos)
    descriptors = Descriptors(serialized, paths)
    services = [s for file in descriptors.files if file.name in paths for s in file.services]
    return find_rpcs(descriptors, [method for service in services for method in service.methods])
