"""`kind = "sql"`: the folder's rpcs whose `sql` setting names this database."""

import asyncio
from typing import Any

from msgspec import Struct
from sqlalchemy import URL, exc, make_url

from toolcar.contracts.proto.rpcs import Rpc
from toolcar.core.failure import SetupError, needing_extra
from toolcar.core.settings import Count
from toolcar.core.tool import Tool
from toolcar.executors.sql.database import Database
from toolcar.executors.sql.dialects import DIALECTS, Dialect
from toolcar.executors.sql.executor import SqlExecutor
from toolcar.executors.sql.rows import RowShaper
from toolcar.executors.sql.statements import Statement, read_statement
from toolcar.folder.config import did_you_mean
from toolcar.folder.upstreams.sql_flaws import Query, find_flaws, unmeant_nulls
from toolcar.folder.upstreams.upstream import Upstream


class Settings(Struct, forbid_unknown_fields=True):
    url: str
    max_rows: Count = 1000
    max_connections: Count = 10


async def load(upstream: Upstream) -> list[Tool]:
    settings = upstream.settings(Settings)
    dialect, url = _locate(upstream, settings.url)
    with needing_extra("sql", f"{upstream.place('url')}: this database"):
        database = Database(dialect, url, settings.max_connections)
    upstream.resources.push_async_callback(database.close)

    rpcs = [rpc for rpc in upstream.rpcs if _upstream_of(rpc, upstream) == upstream.name]
    # One slow tool leaves connections for the others.
    share = {"max_concurrency": max(settings.max_connections * 3 // 4, 1)} if rpcs[1:] else {}
    made, mistakes = [], []
    for rpc in rpcs:
        try:
            made.append(_tool(upstream, rpc, share, database, settings.max_rows))
        except SetupError as error:
            mistakes.append(str(error))
    if mistakes:
        raise SetupError("\n".join(mistakes))
    queries = [query for _, query in made]
    upstream.flaws = asyncio.create_task(find_flaws(upstream.name, database, queries))
    upstream.resources.callback(upstream.flaws.cancel)
    return [tool for tool, _ in made]


def _upstream_of(rpc: Rpc, upstream: Upstream) -> Any:
    table = upstream.config.tools.get(rpc.settings["name"], {})
    sql = table.get("sql", rpc.settings.get("sql"))
    return sql.get("upstream") if isinstance(sql, dict) else None


def _tool(
    upstream: Upstream, rpc: Rpc, defaults: dict[str, int], database: Database, max_rows: int
) -> tuple[Tool, Query]:
    declaration = upstream.declare(rpc.settings["name"], rpc.place, {**defaults, **rpc.settings})
    settings, dialect = declaration.settings, database.dialect
    assert settings.sql is not None
    try:
        read_only = settings.idempotency_level == "NO_SIDE_EFFECTS"
        statement = read_statement(settings.sql.query, dialect.name, max_rows, read_only=read_only)
        _check_parameters(statement, rpc, dialect)
        rows = RowShaper(rpc.contract, max_rows, upstream.limits.max_result_bytes)
    except SetupError as error:
        raise SetupError(f"{declaration.places['sql']}: {settings.name}: {error}") from None
    needed = list(unmeant_nulls(statement, rpc.contract))
    executor = SqlExecutor(database, rpc, statement, needed, rows, upstream.offload)
    tool = declaration.tool(rows.contract, executor, rpc=rpc.path, reasons=rpc.reasons)
    return tool, Query(tool.name, declaration.places["sql"], statement, rows)


def _check_parameters(statement: Statement, rpc: Rpc, dialect: Dialect) -> None:
    fields, request = rpc.contract.structure.get("properties", {}), rpc.contract.request.name
    for name in statement.parameters:
        if name not in fields:
            raise SetupError(f"`:{name}` is no field of {request}. {did_you_mean(name, fields)}")
        if name in statement.listed and "items" in fields[name]:
            raise SetupError(f"`:{name}` is a list. Write `{dialect.list_idiom.format(name)}`.")
    # A filter or a tenant that the query ignores would give the wrong rows without a sign.
    if unused := [name for name in fields if name not in statement.parameters]:
        raise SetupError(f"the query has no `:{unused[0]}`. Use it, or take it out of {request}.")


def _locate(upstream: Upstream, text: str) -> tuple[Dialect, URL]:
    place = upstream.place("url")
    try:
        url = make_url(text.strip())
        dialect = DIALECTS[url.get_backend_name().lower()]
    except (exc.ArgumentError, ValueError, KeyError):
        # The text may hold a password.
        raise SetupError(
            f"{place}: write sqlite:///FILE or postgresql://USER:PASSWORD@HOST/DATABASE."
        ) from None
    if dialect.name != "sqlite":
        return dialect, url
    path = upstream.root / (url.database or "").removeprefix("file:")
    if not path.is_file():
        raise SetupError(f"{place}: there is no database file {path}.")
    # With a mode, a file that is removed later is not made anew, empty.
    query = {"mode": "rw", **url.query, "uri": "true"}
    return dialect, URL.create("sqlite", database=path.as_uri(), query=query)
