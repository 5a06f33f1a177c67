"""Finds what is wrong with SQL tools that load. A migration may yet mend it, so they are served."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from protobuf import DescMessage
from sqlalchemy import Connection, inspect

from toolcar.contracts.proto.contract import ProtoContract
from toolcar.contracts.proto.descriptors import element_of
from toolcar.core import log
from toolcar.core.schema import ONEOFS, ZERO
from toolcar.executors.sql.database import Database
from toolcar.executors.sql.dialects import Dialect
from toolcar.executors.sql.probes import Refused
from toolcar.executors.sql.rows import RowShaper
from toolcar.executors.sql.statements import Statement
from toolcar.folder.config import did_you_mean
from toolcar.folder.upstreams.upstream import Flaw
from toolcar.shaping import BadResult

_NO_TABLE = re.compile(r'no such table: (.+)|relation "(.+)" does not exist')
_WRAPPER = re.compile(r"google\.protobuf\.\w*Value")


class Query(NamedTuple):
    tool: str
    place: str
    statement: Statement
    rows: RowShaper


async def find_flaws(upstream: str, database: Database, queries: Sequence[Query]) -> list[Flaw]:
    """Each is logged as well."""
    flaws = []

    def note(query: Query, problems: Iterator[str]) -> None:
        for problem in problems:
            flaws.append(Flaw(query.tool, f"{query.place}: {problem}"))
            log.warning("a query has a mistake", tool=query.tool, reason=flaws[-1].message)

    def ask(connection: Connection) -> None:
        for query in queries:
            note(query, _misfits(query, database.dialect, connection))

    for query in queries:
        note(query, map(_null_warning, unmeant_nulls(query.statement, query.rows.contract)))
    try:
        await database.probe(ask)
    except Exception as error:
        why = {"exception": type(error).__name__}
        log.warning("the database does not answer; queries are unchecked", upstream=upstream, **why)
    return flaws


def _misfits(query: Query, dialect: Dialect, connection: Connection) -> Iterator[str]:
    try:
        columns = dialect.columns(connection.connection.driver_connection, query.statement)
        if columns is not None:
            query.rows.check_columns(columns)
    except BadResult as error:
        yield f"the output field {error}"
    except Refused as error:
        remedy = "Correct the query, or migrate the database."
        if missing := _NO_TABLE.fullmatch(str(error)):
            tables = inspect(connection).get_table_names()
            remedy += f" {did_you_mean(missing[1] or missing[2], tables)}"
        yield f"the database refuses the query: {error}. {remedy}".strip()


def unmeant_nulls(statement: Statement, contract: ProtoContract) -> Iterator[str]:
    """A message, such as a Timestamp, may be left out although it is not marked `optional`."""
    schema = contract.structure
    settled = {*schema.get("required", ()), *contract.hidden}.union(*schema.get(ONEOFS, ()))
    settled |= statement.null_tested
    for field in contract.request.fields:
        name, element = field.name, element_of(field)
        if name not in statement.parameters or name in settled or field.proto.proto3_optional:
            continue
        if not isinstance(element, DescMessage) or _WRAPPER.fullmatch(element.type_name):
            continue
        if not schema["properties"][name].keys() & {ZERO, "default"}:
            yield name


def _null_warning(name: str) -> str:
    return (
        f"a call may leave `{name}` out, and is then refused, since NULL matches no row."
        " Add `[(buf.validate.field).required = true]`, or mark it `optional` and"
        " allow for NULL in the query."
    )
