"""The SQLite file of one tool folder. Every method blocks, so only one thread calls them."""

import os
import sqlite3
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from toolcar.state.store import ENTRY_BYTES, StoreUnavailable, no_room

_VERSION = 1
_BUSY_SECONDS = 5.0
_SCHEMA = (
    "CREATE TABLE records (key TEXT PRIMARY KEY, expires REAL NOT NULL, value BLOB NOT NULL)",
    "CREATE INDEX records_by_expiry ON records (expires)",
    "CREATE TABLE facts (secret BLOB NOT NULL, used INTEGER NOT NULL)",
    f"""CREATE TRIGGER added AFTER INSERT ON records
        BEGIN UPDATE facts SET used = used + length(new.value) + {ENTRY_BYTES}; END""",
    f"""CREATE TRIGGER removed AFTER DELETE ON records
        BEGIN UPDATE facts SET used = used - length(old.value) - {ENTRY_BYTES}; END""",
    f"PRAGMA user_version = {_VERSION}",
)
_SWEEP = """DELETE FROM records WHERE rowid IN
    (SELECT rowid FROM records WHERE expires <= ? ORDER BY expires LIMIT 1000)"""


class Database:
    def __init__(self, locate: Callable[[], Path] | None, max_bytes: int) -> None:
        """Without `locate` it lives in memory."""
        self._locate = locate
        self._max_bytes = max_bytes
        self._connection: sqlite3.Connection | None = None

    def transact(self, operations: Sequence[Callable[[], Any]]) -> list[Any]:
        """Run methods of this class with one flush to disk. A refusal is returned, not raised."""
        try:
            self._connection = self._connection or self._open()
            with self._connection:
                self._run("BEGIN IMMEDIATE")
                self._run(_SWEEP, time.time())
                return [operation() for operation in operations]
        except (sqlite3.Error, OSError, RuntimeError, StoreUnavailable) as error:
            # No text here quotes a value: all of them are bound parameters.
            reason = f"the state file under XDG_STATE_HOME cannot be used: {error}"
            return [StoreUnavailable(reason) for _ in operations]

    def add(self, key: str, value: bytes, ttl: float) -> bytes | StoreUnavailable | None:
        query = "SELECT value FROM records WHERE key = ? AND expires > ?"
        if earlier := self._run(query, key, time.time()):
            return bytes(earlier[0])
        if self._run("SELECT used FROM facts")[0] + len(value) + ENTRY_BYTES > self._max_bytes:
            return no_room("--max-idempotency-bytes")
        self._write(key, value, ttl)
        return None

    def swap(self, key: str, prefix: bytes, value: bytes | None, ttl: float) -> None:
        query = "SELECT 1 FROM records WHERE key = ? AND expires > ? AND substr(value, 1, ?) = ?"
        if self._run(query, key, time.time(), len(prefix), prefix):
            self._write(key, value, ttl)

    def secret(self) -> bytes:
        return bytes(self._run("SELECT secret FROM facts")[0])

    def close(self) -> None:
        if self._connection:
            self._connection.close()

    def _write(self, key: str, value: bytes | None, ttl: float) -> None:
        self._run("DELETE FROM records WHERE key = ?", key)
        if value is not None:
            self._run("INSERT INTO records VALUES (?, ?, ?)", key, time.time() + ttl, value)

    def _run(self, statement: str, *parameters: Any) -> Any:
        assert self._connection
        return self._connection.execute(statement, parameters).fetchone()

    def _open(self) -> sqlite3.Connection:
        path = _create_privately(self._locate()) if self._locate else ":memory:"
        connection = sqlite3.connect(path, _BUSY_SECONDS, isolation_level=None)
        try:
            _use_a_journal(connection)
            with connection:
                connection.execute("BEGIN IMMEDIATE")
                version = connection.execute("PRAGMA user_version").fetchone()[0]
                if version == 0:
                    for statement in _SCHEMA:
                        connection.execute(statement)
                    connection.execute("INSERT INTO facts VALUES (?, 0)", [os.urandom(32)])
                elif version != _VERSION:
                    raise StoreUnavailable(f"{path} has format {version}; upgrade toolcar")
        except BaseException:
            connection.close()
            raise
        return connection


def _create_privately(path: Path) -> Path:
    # SQLite gives its journal the mode of this file.
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    if not path.exists():
        path.touch(0o600)
    return path


def _use_a_journal(connection: sqlite3.Connection) -> None:
    give_up = time.monotonic() + _BUSY_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            break
        except sqlite3.OperationalError as error:
            # When two sidecars make this switch at once, SQLite fails one without waiting.
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > give_up:
                raise
            time.sleep(0.01)
    # A claim must be on the disk before its tool starts, or a power cut could repeat a payment.
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute("PRAGMA journal_size_limit = 8388608")
