"""Idempotency records in SQLite. Every method blocks, so only one thread calls them.

A batch takes the same few statements however long it is: after each one, and after each row of an
`executemany`, this thread would have to win the interpreter's lock back from a busy event loop.
"""

import contextlib
import itertools
import sqlite3
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from toolcar.state.state_file import connect
from toolcar.state.store import ENTRY_BYTES, StoreUnavailable, Write, no_room

_SWEEP = """DELETE FROM records WHERE rowid IN
    (SELECT rowid FROM records WHERE expires <= ? ORDER BY expires LIMIT 1000)"""
_FIND = "SELECT key, value FROM records WHERE key IN ({rows}) AND expires > ?"
# The conflict is with a record that has expired and is not swept yet.
_ADD = """INSERT INTO records VALUES {rows}
    ON CONFLICT (key) DO UPDATE SET expires = excluded.expires, value = excluded.value"""
_SWAP = "INSERT INTO swaps VALUES {rows}"
# Makes one INSERT do many conditional updates, in order.
_SWAPS = """
    CREATE TEMP VIEW swaps (key, expires, value, prefix, now) AS SELECT 0, 0, 0, 0, 0;
    CREATE TEMP TRIGGER swap INSTEAD OF INSERT ON swaps BEGIN
        UPDATE records SET expires = new.expires, value = new.value WHERE key = new.key
            AND expires > new.now AND substr(value, 1, length(new.prefix)) = new.prefix;
    END"""

Answer = bytes | StoreUnavailable | None


class Database:
    def __init__(self, folder: Path | None, max_bytes: int) -> None:
        self._folder = folder
        self._max_bytes = max_bytes
        self._connection: sqlite3.Connection | None = None

    def write(self, writes: Sequence[Write]) -> list[Answer]:
        """Apply these with one flush to disk, the swaps first. A lack of room is an answer."""
        with self._connected() as connection, connection:
            connection.execute("BEGIN IMMEDIATE")
            now = time.time()
            swaps = [
                (key, now + ttl, value, prefix, now)
                for key, value, ttl, prefix in writes
                if prefix is not None
            ]
            _run(connection, _SWAP, swaps)
            connection.execute(_SWEEP, [now])
            adds = [write for write in writes if write.prefix is None]
            answers = iter(self._add(connection, adds, now) if adds else ())
            return [next(answers) if write.prefix is None else None for write in writes]

    def secret(self) -> bytes:
        with self._connected() as connection:
            return bytes(connection.execute("SELECT secret FROM facts").fetchone()[0])

    def close(self) -> None:
        if self._connection:
            self._connection.close()

    def _add(self, connection: sqlite3.Connection, adds: list[Write], now: float) -> list[Answer]:
        taken = dict(_run(connection, _FIND, [(write.key,) for write in adds], now))
        room = self._max_bytes - connection.execute("SELECT used FROM facts").fetchone()[0]
        answers: list[Answer] = []
        rows = []
        for key, value, ttl, _ in adds:
            if key in taken:
                answers.append(taken[key])
            elif (size := len(value) + ENTRY_BYTES) > room:
                answers.append(no_room("--max-idempotency-bytes"))
            else:
                answers.append(None)
                rows.append((key, now + ttl, value))
                taken[key] = value
                room -= size
        _run(connection, _ADD, rows)
        return answers

    @contextlib.contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        try:
            if not self._connection:
                self._connection = connect(self._folder).executescript(_SWAPS).connection
            yield self._connection
        except (sqlite3.Error, OSError, RuntimeError, StoreUnavailable) as error:
            # No text here quotes a value: all of them are bound parameters.
            reason = f"the state file under XDG_STATE_HOME cannot be used: {error}"
            raise StoreUnavailable(reason) from None


def _run(
    connection: sqlite3.Connection, statement: str, rows: Sequence[Sequence[object]], *more: object
) -> list[Any]:
    """Run a statement once for all these rows, whose place in it is `{rows}`."""
    if not rows:
        return []
    marks = ",".join([f"({','.join('?' * len(rows[0]))})"] * len(rows))
    parameters = [*itertools.chain.from_iterable(rows), *more]
    return connection.execute(statement.format(rows=marks), parameters).fetchall()
