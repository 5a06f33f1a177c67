import os
import signal
import sys
import time

from toolcar import tool


@tool(timeout=30)
def add(a: int, b: int) -> int:
    return a + b


@tool(timeout=0.5)
def hang() -> None:
    signal.signal(signal.SIGUSR2, signal.SIG_IGN)
    time.sleep(60)


@tool(timeout=30)
def crash() -> None:
    os._exit(1)


@tool(timeout=30)
def plain_variables() -> list[str]:
    return list(os.environ)


@tool(timeout=30)
def has_opentelemetry() -> bool:
    return "opentelemetry" in sys.modules
