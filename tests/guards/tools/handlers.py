"""Each tool leaves a line in the file `$EFFECTS/<account>` every time that it runs."""

import asyncio
import os
import signal
import time
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator

from toolcar import ErrorCode, ToolError, tool

EFFECTS = Path(os.environ["EFFECTS"])


def effect(account):
    with (EFFECTS / account).open("a") as file:
        file.write(f"{os.getpid()}\n")
    return len((EFFECTS / account).read_text().split())


def even(number):
    if number % 2:
        raise ValueError
    return number


@tool
def transfer(account, cents, fee):
    return {"number": effect(account)}


@tool(timeout=60)
def pay(account: str, cents: int = 1, held: bool = False) -> int:
    """Pays. A held payment ends when the file `<account>.go` appears."""
    number = effect(account)
    while held and not (EFFECTS / f"{account}.go").exists():
        time.sleep(0.01)
    if cents < 0:
        raise ToolError(ErrorCode.REJECTED, reason="NEGATIVE")
    return number


@tool(timeout=60)
def look(account: str, page: int = 0, tags: dict[str, int] | None = None) -> str:
    effect(account)
    if page < 0:
        raise ToolError(ErrorCode.RESOURCE_NOT_FOUND)
    return "same"


@tool(timeout=60, pollable=True)
def status() -> str:
    return "pending"


@tool(timeout=60, fallback_reply="No halves today.")
def halve(number: Annotated[int, AfterValidator(even)]) -> int:
    return number // 2


@tool(timeout=60, idempotency_level="NO_SIDE_EFFECTS")
def read_or_crash(account: str, crashes: int) -> int:
    if (number := effect(account)) <= crashes:
        os.kill(os.getpid(), signal.SIGKILL)
    return number


@tool(timeout=60)
def write_and_crash(account: str) -> int:
    effect(account)
    os.kill(os.getpid(), signal.SIGKILL)


@tool(timeout=60, fallback_json='"unknown"')
def fragile(number: int) -> str:
    if number > 0:
        raise RuntimeError
    return "fine"


running = 0


@tool(timeout=60, max_concurrency=2)
async def narrow() -> int:
    global running
    running += 1
    await asyncio.sleep(0.02)
    running -= 1
    return running + 1


@tool(timeout=60, rate_limit=0.001)
def rare() -> str:
    return "ok"
