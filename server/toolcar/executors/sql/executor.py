"""Runs one call's statement."""

import contextlib
import pickle
from collections.abc import Sequence
from functools import partial
from typing import Any

import jiter
from sqlalchemy import Connection, CursorResult, exc

from toolcar.contracts.proto.rpcs import Rpc
from toolcar.core import redaction
from toolcar.core.call import Call, Offload
from toolcar.core.codes import FINISHED, UNKNOWN, ErrorCode
from toolcar.core.failure import Failure, Violation
from toolcar.executors.remote import unreachable
from toolcar.executors.sql.database import Database, Transaction
from toolcar.executors.sql.rows import Fetched, RowShaper
from toolcar.executors.sql.statements import Statement
from toolcar.shaping import BadResult
from toolcar.shaping.natives import native_converter

# A thread shares the interpreter with the event loop, so it takes rows a page at a time, and
# leaves more bytes of them than this to another process.
_PAGE_ROWS = 250
_THREAD_BYTES = 128 * 1024
_HOW_TO_SEE_MORE = "`toolcar call --dir` shows the database's own message"
_HINTS = {
    "IndeterminateDatatype": "give the parameter a type, as in CAST(:name AS text)",
    "AmbiguousParameter": "give the parameter a type, as in CAST(:name AS text)",
    "ReadOnlySqlTransaction": "a tool that is marked NO_SIDE_EFFECTS cannot write",
    "SQLITE_NOTADB": "the upstream's `url` names a file that is not an SQLite database",
    "SQLITE_READONLY": "a tool that is marked NO_SIDE_EFFECTS cannot write",
}


class SqlExecutor:
    def __init__(
        self,
        database: Database,
        rpc: Rpc,
        statement: Statement,
        needed: Sequence[str],
        rows: RowShaper,
        offload: Offload,
    ) -> None:
        """`needed` are fields that the contract lets a call leave out, but the query does not."""
        self._database = database
        self._reasons = rpc.reasons
        self._natives = native_converter(rpc.contract.structure)
        self._statement = statement
        self._needed = needed
        self._rows = rows
        self._offload = offload

    async def __call__(self, call: Call) -> bytes:
        if self._needed:
            self._check_needed(jiter.from_json(call.valid_arguments or b"{}"))
        result = await self._transact(call)
        if isinstance(result, Fetched):
            return await self._offload(call, self._rows.of_rows, result)
        return result

    def _check_needed(self, given: dict[str, Any]) -> None:
        if absent := [name for name in self._needed if name not in given]:
            violations = [Violation(name, "required", "is required") for name in absent]
            raise Failure(ErrorCode.INVALID_ARGUMENTS, violations=violations)

    async def _transact(self, call: Call) -> bytes | Fetched:
        transaction = Transaction(call)
        work = partial(self._execute, call)
        running = self._database.start(transaction, work, read_only=call.tool.side_effect_free)
        try:
            return await call.wait(running)
        except BaseException as error:
            if not running.cancelled():
                raise self._failure(error, transaction) from None
            self._database.abandon(transaction)
            if not isinstance(error, Failure):
                raise
        # Only now is it settled whether the statement ever starts.
        if call.started is None and transaction.connecting and not call.cancelled:
            raise unreachable(hint="no connection to the upstream within the deadline")
        raise call.interruption()

    def _execute(self, call: Call, connection: Connection) -> bytes | Fetched:
        """In the transaction's thread. A result that breaks its contract is rolled back."""
        statement, dialect, contract = self._statement, self._database.dialect, self._rows.contract
        values = self._natives(jiter.from_json(call.valid_arguments or b"{}"))
        bound = {name: dialect.bind(values[name]) for name in statement.parameters}
        with contextlib.closing(connection.exec_driver_sql(statement.text, bound)) as result:
            if result.returns_rows:
                fetched = self._fetch(result)
                if call.tool.side_effect_free and sum(map(len, fetched.pages)) > _THREAD_BYTES:
                    return fetched
                text = self._rows.of_rows(fetched)
            else:
                affected = dialect.rows_changed(result) if statement.changes_rows else 0
                text = self._rows.of_count(affected, seeks_rows=statement.seeks_rows)
        if not call.tool.side_effect_free:
            # The pipeline does both as well, but only after the commit.
            if contract.checks_results and not contract.costly:
                contract.check_result(text)
            if call.typed:
                contract.encode_result(text)
        return text

    def _fetch(self, result: CursorResult[Any]) -> Fetched:
        columns = [column[0] for column in result.cursor.description]
        pages, count, wanted = [], 0, self._rows.max_rows + 1
        while count < wanted and (rows := result.fetchmany(min(wanted - count, _PAGE_ROWS))):
            pages.append(pickle.dumps(list(map(tuple, rows))))
            count += len(rows)
        if self._rows.counts_rows:
            count += sum(1 for _ in result)
        return Fetched(columns, pages, count)

    def _failure(self, error: BaseException, transaction: Transaction) -> BaseException:
        if isinstance(error, BadResult):
            return error.failure()
        if isinstance(error, Failure) or not isinstance(error, Exception):
            return error
        cause = error.orig if isinstance(error, exc.StatementError) else error
        code, name, text = self._database.dialect.explain(cause)
        # Until the commit is sent, whatever goes wrong ends in a rollback.
        lost = code is ErrorCode.UPSTREAM_UNAVAILABLE and transaction.committing
        failure = Failure(code, execution=UNKNOWN if lost else FINISHED)
        failure.log = {"upstream_status": name}
        if code is ErrorCode.EXECUTION_FAILED and redaction.show_values:
            failure.log |= redaction.describe(error)
        if name in _HINTS or code is ErrorCode.EXECUTION_FAILED:
            failure.log["hint"] = _HINTS.get(name, _HOW_TO_SEE_MORE)
        if text in self._reasons:
            failure.reason, failure.message = text, self._reasons[text] or failure.message
        return failure
