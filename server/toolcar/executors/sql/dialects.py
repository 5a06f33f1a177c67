"""What differs between SQLite and PostgreSQL."""

import select
import sqlite3
from datetime import UTC, datetime, timedelta
from typing import Any, Protocol

from sqlalchemy import URL, CursorResult, Engine, create_engine, event, exc

from toolcar.core.codes import ErrorCode
from toolcar.executors.sql import probes
from toolcar.executors.sql.rows import as_json, read_json
from toolcar.executors.sql.statements import Statement


class Dialect(Protocol):
    name: str
    # How to test for membership of a list.
    list_idiom: str

    def engine(self, url: URL, **options: Any) -> Engine: ...

    def begin(self, driver: Any, *, read_only: bool) -> None:
        """Make the next statement on the driver's own connection part of a transaction."""

    def limit_waiting(self, driver: Any, seconds: float) -> None:
        """Bound the waits that `interrupt` cannot end."""

    def rows_changed(self, result: CursorResult[Any]) -> int:
        """By a statement that gives no rows."""

    def interrupt(self, driver: Any) -> None:
        """From another thread, stop the statement that is running. It may block."""

    def columns(self, driver: Any, statement: Statement) -> list[str] | None:
        """Those that it would give, or None if only running it can tell. Raises Refused."""

    def bind(self, value: Any) -> Any:
        """A handler's native value, as the driver takes it."""

    def explain(self, error: Any) -> tuple[ErrorCode, str, str]:
        """A driver's error as our code, the database's own code, and its untrusted text."""


class Sqlite:
    name = "sqlite"
    list_idiom = "IN (SELECT value FROM json_each(:{}))"

    def engine(self, url: URL, **options: Any) -> Engine:
        engine = create_engine(url, **options)
        event.listen(engine, "connect", lambda driver, _: driver.execute("PRAGMA foreign_keys=1"))
        return engine

    def begin(self, driver: sqlite3.Connection, *, read_only: bool) -> None:
        driver.execute(f"PRAGMA query_only={int(read_only)}")
        if not read_only:
            # The driver would begin one only for a statement that starts with a writing verb.
            driver.execute("BEGIN IMMEDIATE")

    def limit_waiting(self, driver: sqlite3.Connection, seconds: float) -> None:
        # In tenths of a second, so that the statement is often one that is prepared already.
        driver.execute(f"PRAGMA busy_timeout={int(seconds * 10) * 100}")

    def rows_changed(self, result: CursorResult[Any]) -> int:
        # The driver does not count for a statement that starts with WITH.
        return int(result.connection.exec_driver_sql("SELECT changes()").scalar_one())

    def interrupt(self, driver: sqlite3.Connection) -> None:
        driver.interrupt()

    def columns(self, driver: sqlite3.Connection, statement: Statement) -> list[str] | None:
        return probes.sqlite_columns(driver, statement)

    def bind(self, value: Any) -> Any:
        if isinstance(value, datetime):  # as CURRENT_TIMESTAMP writes it
            return value.astimezone(UTC).replace(tzinfo=None).isoformat(" ")
        if isinstance(value, timedelta):
            return value.total_seconds()
        return as_json(value) if isinstance(value, dict | list) else value

    def explain(self, error: Any) -> tuple[ErrorCode, str, str]:
        name = getattr(error, "sqlite_errorname", type(error).__name__)
        if isinstance(error, OverflowError | sqlite3.DataError) or name == "SQLITE_MISMATCH":
            return ErrorCode.INVALID_ARGUMENTS, name, ""
        if isinstance(error, sqlite3.IntegrityError):
            return ErrorCode.REJECTED, name, str(error)
        if name.startswith(("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_CANTOPEN")):
            return ErrorCode.UPSTREAM_UNAVAILABLE, name, ""
        return ErrorCode.EXECUTION_FAILED, name, ""


class Postgres:
    name = "postgresql"
    list_idiom = "= ANY(:{})"

    def engine(self, url: URL, **options: Any) -> Engine:
        # So that a host which has vanished does not hold a thread for a quarter of an hour.
        defaults = {
            "application_name": "toolcar",
            "client_encoding": "utf8",
            "connect_timeout": "5",
            "keepalives_idle": "5",
            "keepalives_interval": "2",
            "tcp_user_timeout": "10000",
        }
        engine = create_engine(
            url.set(drivername="postgresql+psycopg", query=defaults | dict(url.query)),
            # A rollback discards prepared statements, and PgBouncer may not know them.
            connect_args={"prepare_threshold": None},
            use_native_hstore=False,
            json_deserializer=lambda text: read_json(text.encode() if type(text) is str else text),
            **options,
        )
        event.listen(engine, "connect", _use_utc)
        event.listen(engine, "checkout", _refuse_if_closed)
        return engine

    def begin(self, driver: Any, *, read_only: bool) -> None:
        # None keeps the role's own default, which False would override.
        driver.read_only = read_only or None

    def limit_waiting(self, driver: Any, seconds: float) -> None:
        pass

    def rows_changed(self, result: CursorResult[Any]) -> int:
        return max(result.rowcount, 0)

    def interrupt(self, driver: Any) -> None:
        driver.cancel_safe(timeout=2)

    def columns(self, driver: Any, statement: Statement) -> list[str] | None:
        return probes.postgres_columns(driver, statement)

    def bind(self, value: Any) -> Any:
        holds_records = isinstance(value, list) and any(isinstance(v, dict | list) for v in value)
        return as_json(value) if isinstance(value, dict) or holds_records else value

    def explain(self, error: Any) -> tuple[ErrorCode, str, str]:
        kind = type(error).__name__
        state = getattr(error, "sqlstate", None) or ""
        if state.startswith("22") or kind == "DataError":
            return ErrorCode.INVALID_ARGUMENTS, kind, ""
        if state.startswith("23") or state == "P0001":  # a constraint, or RAISE EXCEPTION
            return ErrorCode.REJECTED, kind, error.diag.message_primary
        # No connection, a deadlock, no resources, a lock or a shutdown: each may pass.
        if state.startswith(("08", "40", "53", "55P03", "57P")) or kind == "OperationalError":
            return ErrorCode.UPSTREAM_UNAVAILABLE, kind, ""
        return ErrorCode.EXECUTION_FAILED, kind, ""


DIALECTS: dict[str, Dialect] = {
    "sqlite": Sqlite(),
    "postgresql": Postgres(),
    "postgres": Postgres(),
}


def _use_utc(driver: Any, _: Any) -> None:
    """A `timestamp` column is read as UTC, and written in the session's zone."""
    if driver.info.parameter_status("TimeZone") not in ("UTC", "Etc/UTC"):
        driver.execute("SET TIME ZONE 'UTC'")
        driver.commit()


def _refuse_if_closed(driver: Any, *_: Any) -> None:
    """A server speaks on an idle connection only to end it. Unlike a ping, looking is free."""
    watcher = select.poll()
    watcher.register(driver.fileno(), select.POLLIN)
    if watcher.poll(0):
        raise exc.DisconnectionError
