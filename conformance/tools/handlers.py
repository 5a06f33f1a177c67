import asyncio
import os
from pathlib import Path

from toolcar import ErrorCode, ToolError, tool

PATIENT = {"timeout": 100}


@tool(**PATIENT)
async def echo(text, signed, unsigned):
    return {"text": text, "signed": signed, "unsigned": unsigned}


@tool(**PATIENT)
def find(key):
    raise ToolError(ErrorCode.RESOURCE_NOT_FOUND)


@tool(**PATIENT)
def produce(size):
    return "x" * size


@tool(**PATIENT)
def fail(text):
    if text == "crash":
        os._exit(1)
    if text == "reject":
        raise ToolError(ErrorCode.REJECTED, reason="PLAN_EXPIRED")
    if text == "upstream":
        raise ToolError(ErrorCode.UPSTREAM_UNAVAILABLE, retry_after=1.5)
    return {"text": ["not", "a", "string"]}


@tool(**PATIENT)
def explode():
    raise RuntimeError


@tool(**PATIENT)
def broken(size):
    raise RuntimeError


@tool(**PATIENT)
async def charge(folder):
    with Path(folder, "started").open("a") as log:
        log.write("started\n")
    while not Path(folder, "go").exists():
        await asyncio.sleep(0.01)
    return "done"


@tool(**PATIENT)
async def watch(folder):
    try:
        return await charge(folder)
    finally:
        Path(folder, "stopped").write_text("stopped\n")


@tool(**PATIENT)
async def nap(size):
    await asyncio.sleep(size)
    return "awake"


@tool(**PATIENT)
def whoami(user):
    return user


@tool(**PATIENT)
def rationed():
    return "granted"
