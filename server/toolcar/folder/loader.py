"""Turns a folder's files into tools, or into a list of its mistakes."""

import asyncio
import contextlib
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from toolcar.contracts.proto.compiler import compile_protos
from toolcar.contracts.proto.descriptors import Descriptors
from toolcar.contracts.proto.rpcs import Rpc, find_rpcs, find_streaming
from toolcar.core.call import Offload
from toolcar.core.failure import SetupError
from toolcar.core.settings import Limits
from toolcar.core.tool import Tool
from toolcar.executors.python.module import Module
from toolcar.executors.python.warden_link import WardenLink
from toolcar.folder.config import Config
from toolcar.folder.files import FolderFiles, handler_modules, may_hold_handlers, skipped_handlers
from toolcar.folder.handlers import RpcIndex
from toolcar.folder.mistakes import Mistakes, clash, find_mistakes, rename_skipped
from toolcar.folder.modules import ModuleLoader
from toolcar.folder.parsing import parse
from toolcar.folder.upstreams import Upstream, load_upstream, secret_variables


@dataclass
class LoadedFolder:
    """The tools of one version of a folder, and what runs them."""

    tools: list[Tool] = field(default_factory=list)
    modules: list[Module] = field(default_factory=list)
    upstreams: list[Upstream] = field(default_factory=list)
    resources: contextlib.AsyncExitStack = field(default_factory=contextlib.AsyncExitStack)


@dataclass
class Loader:
    """Loads once. Unless `warm`, no spare workers are started."""

    files: FolderFiles
    warden: WardenLink
    limits: Limits
    offload: Offload
    warm: bool
    request_reload: Callable[[], None]
    loaded: LoadedFolder = field(default_factory=LoadedFolder)
    mistakes: Mistakes = field(default_factory=Mistakes)
    rpcs: list[Rpc] = field(default_factory=list)

    async def load(self) -> LoadedFolder:
        """Raises SetupError."""
        try:
            await self._load(Config(self.files.config))
        except BaseException:
            await self.loaded.resources.aclose()
            raise
        return self.loaded

    async def _load(self, config: Config) -> None:
        counts = await parse(handler_modules, may_hold_handlers(self.files.sources), self.offload)
        # Workers import while the contracts compile.
        index = asyncio.create_task(self._compile())
        modules = ModuleLoader(counts, index, config, self.mistakes, warm=self.warm)
        await modules.load(partial(self._open_module, config))
        await index
        self.mistakes.raise_any()

        await asyncio.gather(*(self._connect(name, config) for name in config.upstreams))
        self.mistakes.raise_any()

        loaded = self.loaded
        self.mistakes += await asyncio.to_thread(
            list,
            find_mistakes(
                self.files, self.rpcs, modules.pairings, loaded.tools, loaded.upstreams, config
            ),
        )
        self.mistakes.raise_any()

        modules.signature_mistakes.raise_any()
        loaded.tools += modules.tools
        if not loaded.tools and not any(upstream.incomplete for upstream in loaded.upstreams):
            skipped = await asyncio.to_thread(skipped_handlers, self.files)
            remedy = rename_skipped(min(skipped)) if skipped else "Mark a function with `@tool`."
            raise SetupError(f"{self.files.root} has no tools. {remedy}")

    async def _connect(self, name: str, config: Config) -> None:
        upstream = Upstream(
            name,
            config,
            self.files.root,
            self.limits,
            self.offload,
            self.rpcs,
            self.loaded.resources,
            self.request_reload,
        )
        self.loaded.upstreams.append(upstream)
        with self.mistakes.noting():
            tools = await load_upstream(upstream)
            self.loaded.tools += tools

    async def _compile(self) -> RpcIndex:
        streaming: dict[str, str] = {}
        with self.mistakes.noting():
            compiled = await parse(compile_protos, self.files.protos, self.offload)
            self.rpcs, streaming = await asyncio.to_thread(_rpcs_of, *compiled)
        index: dict[str, Rpc] = {}
        for rpc in self.rpcs:
            if (first := index.setdefault(rpc.settings["name"], rpc)) is not rpc:
                self.mistakes.append(clash(rpc.settings["name"], rpc.place, first.place))
        return RpcIndex({rpc.name: rpc for rpc in self.rpcs} | index, streaming)

    def _open_module(self, config: Config, file: str) -> Module:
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
        return module


def _rpcs_of(serialized: bytes, paths: dict[str, str]) -> tuple[list[Rpc], dict[str, str]]:
    descriptors = Descriptors(serialized, paths)
    services = [s for file in descriptors.files if file.name in paths for s in file.services]
    methods = [method for service in services for method in service.methods]
    return find_rpcs(descriptors, methods), find_streaming(descriptors, methods)
