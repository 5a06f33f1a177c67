"""Fixtures that let one test drive either client."""

import asyncio
import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import Sidecar
from toolcar_client import AsyncClient, Client


class Driver:
    """`driver.call(...)` blocks, and `driver.start("call", ...)` returns a future."""

    def __init__(self, client, schedule):
        self._client, self._schedule = client, schedule

    def start(self, method, *args, **options):
        return self._schedule(getattr(self._client, method), *args, **options)

    def __getattr__(self, method):
        return lambda *args, **options: self.start(method, *args, **options).result(60)


@contextlib.contextmanager
def on_threads():
    with ThreadPoolExecutor(32) as pool:
        yield pool.submit


@contextlib.contextmanager
def on_a_loop():
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    yield lambda method, *args, **options: asyncio.run_coroutine_threadsafe(
        method(*args, **options), loop
    )
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.close()


@pytest.fixture(params=[(Client, on_threads), (AsyncClient, on_a_loop)], ids=["sync", "async"])
def connect(request):
    kind, scheduler = request.param
    with scheduler() as schedule, contextlib.ExitStack() as clients:

        def connect(address, *, connect_timeout=30, **options):
            driver = Driver(kind(address, connect_timeout=connect_timeout, **options), schedule)
            clients.callback(driver.close)
            return driver

        yield connect


@pytest.fixture(scope="session")
def tools():
    return Path(__file__).parent / "tools"


@pytest.fixture(scope="session")
def probe(tools):
    with Sidecar(tools) as sidecar:
        yield sidecar
