"""The soak's tools. They share a module, and so its workers. Each answers with its token."""

import asyncio
import os
import subprocess
import time

from toolcar import tool

ledger = os.open(os.environ["LEDGER"], os.O_WRONLY | os.O_APPEND | os.O_CREAT)


def begin(token, how):
    os.write(ledger, f"{token}\n".encode())
    if how == "crash":
        os._exit(1)
    if how == "raise":
        raise RuntimeError(token)
    if how == "child":
        subprocess.Popen(["sleep", "60"], start_new_session=True)
    if how == "spin":
        sum(range(10**11))
    return {"quick": 0, "slow": 0.05}.get(how, 60)


@tool(idempotency_level="NO_SIDE_EFFECTS")
def healthy(token: str) -> str:
    return token


@tool(idempotency_level="NO_SIDE_EFFECTS", max_result_tokens=100_000)
def bulky(token: str) -> str:
    return token.ljust(20_000)


@tool(timeout=0.5)
def pay(token: str, how: str) -> str:
    time.sleep(begin(token, how))
    return token


@tool(timeout=0.5)
async def pay_async(token: str, how: str) -> str:
    await asyncio.sleep(begin(token, how))
    return token
