import os
import time
from datetime import datetime
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field

from toolcar import FromContext, tool

print("printed on import, which must not reach the protocol")


class Order(BaseModel):
    id: int
    note: str | None
    placed: datetime
    currency: Annotated[str, Field(pattern=r"(?i)^eur$")]


@tool(timeout=30, idempotency_level="NO_SIDE_EFFECTS")
def add(a: int, b: int) -> int:
    """Adds two numbers."""
    return a + b


@tool(timeout=30, idempotency_level="IDEMPOTENT")
def order() -> Order:
    return Order(id=2**60, note=None, placed=datetime(2026, 1, 2), currency="EUR")


@tool(timeout=30)
def counts() -> dict[Annotated[str, Field(pattern=r"(?i)^a")], int]:
    return {"A": 1}


@tool(timeout=30)
def echo(text: str) -> str:
    return text


@tool(timeout=30)
def nothing() -> None:
    pass


@tool(timeout=30, max_result_tokens=300)
def rows() -> list[str]:
    return [f"row number {number}" for number in range(2000)]


@tool(timeout=30)
def fail(text: str) -> str:
    raise ValueError(text)


@tool(timeout=30)
def draw() -> str:
    return os.urandom(8).hex()


@tool(timeout=30)
def tenant(name: Annotated[str, FromContext("context.tenant")]) -> str:
    return name


@tool(timeout=30)
def whoami(name: Annotated[str, FromContext("claims.sub")]) -> str:
    return name


@tool(timeout=30, scopes=["admin"])
def purge() -> str:
    return "purged"


@tool(timeout=100, idempotency_level="NO_SIDE_EFFECTS")
def wait(folder: str) -> str:
    """Leaves its worker's pid in a folder, and waits there to be released."""
    Path(folder, "pid").write_text(str(os.getpid()))
    Path(folder, "started").touch()
    while not Path(folder, "released").exists():
        time.sleep(0.01)
    return "released"


@tool(timeout=30, max_result_tokens=10**6)
def flood(started: str) -> str:
    """More than a pipe holds."""
    Path(started).touch()
    return "x " * 100_000
