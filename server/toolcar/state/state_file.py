"""The SQLite file of one tool folder: where it is, and its format."""

import hashlib
import os
import sqlite3
import time
from pathlib import Path

from toolcar.state.store import ENTRY_BYTES, StoreUnavailable

_VERSION = 1
_BUSY_SECONDS = 5.0
# Few, because each keeps a copy of the values that it last wrote.
_CACHED_STATEMENTS = 8
_SCHEMA = (
    "CREATE TABLE records (key TEXT PRIMARY KEY, expires REAL NOT NULL, value BLOB NOT NULL)",
    "CREATE INDEX records_by_expiry ON records (expires)",
    "CREATE TABLE facts (secret BLOB NOT NULL, used INTEGER NOT NULL)",
    f"""CREATE TRIGGER added AFTER INSERT ON records
        BEGIN UPDATE facts SET used = used + length(new.value) + {ENTRY_BYTES}; END""",
    """CREATE TRIGGER changed AFTER UPDATE ON records
        BEGIN UPDATE facts SET used = used + length(new.value) - length(old.value); END""",
    f"""CREATE TRIGGER removed AFTER DELETE ON records
        BEGIN UPDATE facts SET used = used - length(old.value) - {ENTRY_BYTES}; END""",
    f"PRAGMA user_version = {_VERSION}",
)


def state_file(folder: Path) -> Path:
    home = Path(os.environ.get("XDG_STATE_HOME", ""))
    if not home.is_absolute():  # as the XDG specification says
        home = Path.home() / ".local" / "state"
    # Links are not followed: a deployment that repoints `current` keeps its records.
    name = hashlib.sha256(os.fsencode(os.path.abspath(folder))).hexdigest()[:24]  # noqa: PTH100
    return home / "toolcar" / name / "state.sqlite"


def connect(folder: Path | None) -> sqlite3.Connection:
    """Open the folder's file, making it if need be. Without a folder, it lives in memory."""
    path = _create_privately(state_file(folder)) if folder else ":memory:"
    connection = sqlite3.connect(
        path, timeout=_BUSY_SECONDS, isolation_level=None, cached_statements=_CACHED_STATEMENTS
    )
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
    # Or results would pass through a temporary folder, which a container may not even have.
    connection.execute("PRAGMA temp_store = MEMORY")
