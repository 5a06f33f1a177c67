"""One database's connections, and the threads that wait on them."""

import asyncio
import contextlib
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from sqlalchemy import URL, Connection, exc

from toolcar.core.call import Call
from toolcar.executors.remote import unreachable
from toolcar.executors.sql.dialects import Dialect

T = TypeVar("T")

# An interrupt that arrives just before its statement does nothing, so it is repeated.
_INTERRUPT_EVERY = 0.05


class Transaction:
    """One call's use of a connection. The loop abandons it; its thread does all the rest."""

    def __init__(self, call: Call) -> None:
        self.call = call
        self.connecting = False
        self.committing = False
        self.abandoned = False
        self.ended = threading.Event()
        # Never held while waiting, since the loop takes it.
        self.state_lock = threading.Lock()
        # Keeps the connection open while it is being interrupted.
        self.driver_lock = threading.Lock()
        self.driver: Any = None

    def go_on(self) -> None:
        with self.state_lock:
            if self.abandoned:
                raise self.call.interruption()
            self.call.started = self.call.started or time.monotonic()


class Database:
    def __init__(self, dialect: Dialect, url: URL, max_connections: int) -> None:
        self.dialect = dialect
        self._engine = dialect.engine(
            url, pool_size=max_connections, pool_use_lifo=True, hide_parameters=True
        )
        self._threads = ThreadPoolExecutor(max_connections, "toolcar-sql")

    def start(
        self, transaction: Transaction, work: Callable[[Connection], T], *, read_only: bool
    ) -> asyncio.Future[T]:
        """Run `work` in a transaction, which commits only if it returns and is still wanted."""
        loop = asyncio.get_running_loop()
        return loop.run_in_executor(self._threads, self._run, transaction, work, read_only)

    def probe(self, work: Callable[[Connection], None]) -> asyncio.Future[None]:
        """Run `work` on a connection that no call uses afterwards."""

        def run() -> None:
            with self._engine.connect() as connection:
                try:
                    work(connection)
                finally:
                    connection.invalidate()

        return asyncio.get_running_loop().run_in_executor(self._threads, run)

    def abandon(self, transaction: Transaction) -> None:
        """Stop the statement and roll back, without waiting for either."""
        with transaction.state_lock:
            transaction.abandoned = True
        if transaction.driver is not None:
            threading.Thread(target=self._interrupt, args=[transaction], daemon=True).start()

    async def close(self) -> None:
        await asyncio.to_thread(self._threads.shutdown, cancel_futures=True)
        await asyncio.to_thread(self._engine.dispose)

    def _run(self, transaction: Transaction, work: Callable[[Connection], T], read_only: bool) -> T:
        transaction.connecting = True
        try:
            connection = self._engine.connect()
        except exc.SQLAlchemyError as error:
            hint = "no connection to the upstream's `url`; check its host, user and password"
            raise unreachable(hint=hint, exception=type(error).__name__) from None
        try:
            transaction.driver = connection.connection.driver_connection
            transaction.go_on()
            self.dialect.limit_waiting(transaction.driver, transaction.call.remaining)
            self.dialect.begin(transaction.driver, read_only=read_only)
            transaction.go_on()
            result = work(connection)
            if not read_only:
                self.dialect.limit_waiting(transaction.driver, transaction.call.remaining)
                transaction.go_on()
                transaction.committing = True
                try:
                    connection.commit()
                except exc.SQLAlchemyError:
                    # SQLAlchemy takes it for ended, but SQLite keeps it open for the next call.
                    with contextlib.suppress(Exception):
                        transaction.driver.rollback()
                    raise
            return result
        finally:
            with transaction.driver_lock:
                transaction.driver = None
                transaction.ended.set()
            with contextlib.suppress(exc.SQLAlchemyError), connection:  # Closing rolls back.
                if transaction.abandoned:
                    # An interrupt that is still on its way must not hit the next call.
                    connection.invalidate()

    def _interrupt(self, transaction: Transaction) -> None:
        while True:
            with transaction.driver_lock, contextlib.suppress(Exception):
                if transaction.driver is not None:
                    self.dialect.interrupt(transaction.driver)
            if transaction.ended.wait(_INTERRUPT_EVERY):
                return
