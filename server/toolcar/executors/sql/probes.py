"""Asks a database about a statement without running it."""

import contextlib
import sqlite3
from typing import Any

from toolcar.executors.sql.statements import Statement

# Opening a query that may give no row takes far fewer of SQLite's instructions than this.
_MOST_STEPS = 10_000
# Bad syntax; no such table, schema or column; an ambiguous or ungrouped column. Other errors
# may come only from not knowing the parameters' types.
_CERTAIN_STATES = {"42601", "42P01", "3F000", "42703", "42702", "42803"}


class Refused(Exception):
    """The database's own words. No argument was sent, so they hold none."""


def sqlite_columns(driver: sqlite3.Connection, statement: Statement) -> list[str] | None:
    values = dict.fromkeys(statement.parameters, 0)
    driver.execute("PRAGMA query_only=1")
    driver.execute("PRAGMA busy_timeout=1000")
    try:
        program = driver.execute(f"EXPLAIN {statement.text}", values).fetchall()
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorname", "") == "SQLITE_ERROR":
            raise Refused(str(error)) from None
        raise
    if not any(opcode == "ResultRow" for _, opcode, *_ in program):
        return []
    # The driver names the columns only of what it has begun, and so not those of RETURNING.
    driver.set_progress_handler(lambda: 1, _MOST_STEPS)
    try:
        with contextlib.suppress(sqlite3.Error):
            empty = driver.execute(f"SELECT * FROM ({statement.text}) WHERE 0 LIMIT 0", values)
            return [column[0] for column in empty.description]
    finally:
        driver.set_progress_handler(None, 0)
    return None


def postgres_columns(driver: Any, statement: Statement) -> list[str] | None:
    from psycopg import generators

    numbers = {name: f"${number}" for number, name in enumerate(statement.parameters, 1)}
    driver.execute("SET LOCAL lock_timeout = 1000")
    try:
        # The forms without `send_` may hold the interpreter while they wait.
        driver.pgconn.send_prepare(b"", (statement.text % numbers).encode())
        (result,) = driver.wait(generators.execute(driver.pgconn))
        if state := result.error_field(ord("C")):
            if state.decode() in _CERTAIN_STATES:
                raise Refused(result.error_field(ord("M")).decode())
            return None
        driver.pgconn.send_describe_prepared(b"")
        (result,) = driver.wait(generators.execute(driver.pgconn))
        if result.error_message:
            return None
        return [result.fname(place).decode() for place in range(result.nfields)]
    finally:
        driver.rollback()
