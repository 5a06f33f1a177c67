"""The tools that are being served."""

from collections.abc import Iterable
from functools import lru_cache

from toolcar import providers
from toolcar.core.call import Caller
from toolcar.core.codes import ErrorCode
from toolcar.core.failure import Failure
from toolcar.core.tool import Repair, Tool
from toolcar.reading import Names


class Catalog:
    def __init__(self, tools: Iterable[Tool] = (), *, strict: bool = True) -> None:
        self._strict = strict
        self.tools = {tool.name: tool for tool in sorted(tools, key=lambda tool: tool.name)}
        self.rpcs = {tool.rpc: tool for tool in self.tools.values() if tool.rpc}
        # For the names that a provider forbids.
        self.aliases = providers.aliases(self.tools)
        self._by_name = self.tools | {
            alias: self.tools[name] for name, alias in self.aliases.items()
        }
        self._least_timeout = min((t.settings.timeout for t in self.tools.values()), default=0.0)
        self._names = lru_cache(maxsize=64)(self._names_within)
        self.key_aliases = lru_cache(maxsize=None)(_key_aliases)
        self.export = lru_cache(maxsize=32)(self._export)

    def visible_to(self, caller: Caller) -> list[Tool]:
        return [tool for tool in self.tools.values() if caller.may_use(tool)]

    def timeout_of(self, name: str) -> float:
        """A name that is not a tool's may yet be repaired into any."""
        tool = self._by_name.get(name)
        return tool.settings.timeout if tool else self._least_timeout

    def find(self, name: str, caller: Caller, *, repair: bool) -> tuple[Tool, Repair | None]:
        if tool := self._by_name.get(name):
            if not caller.may_use(tool):
                raise Failure(ErrorCode.PERMISSION_DENIED, log={"tool": tool.name})
            return tool, None
        names = self._names(caller.scopes)
        if repair and (found := names.resolve(name)):
            return self._by_name[found[0]], found[1]
        near = [self._by_name[known].name for known in names.suggest(name)]
        suggestions = list(dict.fromkeys(self.aliases.get(known, known) for known in near))
        raise Failure(ErrorCode.TOOL_NOT_FOUND, suggestions=suggestions)

    def _export(self, tools: tuple[Tool, ...], format: str, strict: bool) -> str:
        return providers.export(tools, format, self.aliases, strict=strict and self._strict)

    def _names_within(self, scopes: frozenset[str]) -> Names:
        caller = Caller(scopes=scopes)
        return Names(name for name, tool in self._by_name.items() if caller.may_use(tool))


def _key_aliases(tool: Tool) -> dict[str, str]:
    if tool.rpc:  # Protobuf's field names are valid everywhere.
        return {}
    return providers.property_aliases(tool.contract.input_schema)
