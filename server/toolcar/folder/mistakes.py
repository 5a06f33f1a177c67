"""Collects a folder's mistakes, and finds those that show only when its parts are seen together."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence

from toolcar.contracts.proto.rpcs import Rpc
from toolcar.core.failure import SetupError
from toolcar.core.tool import Tool
from toolcar.folder.config import Config, did_you_mean
from toolcar.folder.declarations import Declaration
from toolcar.folder.files import FolderFiles, skipped_handlers
from toolcar.folder.handlers import Pairing
from toolcar.folder.nested_configs import lost_settings
from toolcar.folder.upstreams import Upstream
from toolcar.reading import Names


class Mistakes(list[str]):
    """So that one start reports as many as it can."""

    @contextlib.contextmanager
    def noting(self) -> Iterator[None]:
        try:
            yield
        except SetupError as error:
            self.append(str(error))

    def raise_any(self) -> None:
        if self:
            raise SetupError("\n".join(dict.fromkeys(self)))


def find_mistakes(
    files: FolderFiles,
    rpcs: Sequence[Rpc],
    pairings: Sequence[Pairing],
    upstream_tools: Sequence[Tool],
    upstreams: Sequence[Upstream],
    config: Config,
) -> Iterator[str]:
    yield from _clashes(pairings, upstream_tools)
    served = {p.rpc.path for p in pairings if p.rpc} | {tool.rpc for tool in upstream_tools}
    unpaired = {pairing.handler.key: pairing.place for pairing in pairings if not pairing.rpc}
    spare_names = Names(unpaired)
    unserved = [rpc for rpc in rpcs if rpc.path not in served]
    skipped = skipped_handlers(files) if unserved else {}
    yield from (_unserved(rpc, unpaired, spare_names, skipped) for rpc in unserved)

    declarations = [pairing.declaration for pairing in pairings]
    for declaration in declarations:
        if declaration.settings.sql:
            yield f"{declaration.places['sql']}: a tool has a handler or `sql`, not both."
    declarations += [each for upstream in upstreams for each in upstream.declarations]
    if not any(upstream.incomplete for upstream in upstreams):
        yield from _stray_tables(config, declarations)
    for file, content in files.nested_configs.items():
        yield from lost_settings(Config(content, file), config, declarations)


def rename_skipped(file: str) -> str:
    return f"{file} uses `@tool`, but is skipped as a test. Rename or move it."


def _stray_tables(config: Config, declarations: Sequence[Declaration]) -> Iterator[str]:
    tables = {each.settings.name: each.table or each.settings.name for each in declarations}
    for table in sorted(config.tools.keys() - {each.table for each in declarations}):
        place = config.place("tools", table)
        if (first := tables.get(table, table)) != table:
            yield f"{place}: `{table}` is the new name of `{first}`. Move this to [tools.{first}]."
        else:
            yield f"{place}: there is no tool `{table}`. {did_you_mean(table, tables.values())}"


def clash(name: str, place: str, other: str) -> str:
    return f"{place}: there is a tool `{name}` at {other} already. Remove one, or set its `name`."


def _clashes(pairings: Sequence[Pairing], upstream_tools: Sequence[Tool]) -> Iterator[str]:
    claims = [(tool.name, tool.origin, [tool.rpc]) for tool in upstream_tools]
    claims += [
        (
            pairing.declaration.settings.name,
            pairing.place,
            [
                pairing.rpc.path if pairing.rpc else "",
                f"{pairing.module.file} {pairing.handler.key}",
            ],
        )
        for pairing in pairings
    ]
    owners: dict[str, int] = {}
    for number, (name, place, also) in enumerate(claims):
        first = min(owners.setdefault(claim, number) for claim in [name, *also] if claim)
        if first != number:
            yield clash(name, place, claims[first][1])


def _unserved(
    rpc: Rpc, unpaired: Mapping[str, str], spare_names: Names, skipped: Mapping[str, bytes]
) -> str:
    if sql := rpc.settings.get("sql"):
        table = f"[upstreams.{sql.get('upstream', 'NAME')}]"
        return f'{rpc.place}: toolcar.toml has no {table} with `kind = "sql"`. Add one.'
    for file, source in skipped.items():
        if f"def {rpc.name}(".encode() in source:
            return f"{rpc.place}: the rpc {rpc.path} has no handler. {rename_skipped(file)}"
    parameters = ", ".join(rpc.contract.structure.get("properties", ()))
    remedy = f"Write `@tool def {rpc.name}({parameters})` in a .py file"
    for name in spare_names.suggest(rpc.name)[:1]:
        remedy += f", or rename `{name}` at {unpaired[name]}"
    elsewhere = f'If a gRPC upstream serves it, add "{rpc.path}" to its `services`'
    return f"{rpc.place}: the rpc {rpc.path} has no handler. {remedy}. {elsewhere}."
