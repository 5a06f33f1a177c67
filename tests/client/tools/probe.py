import time
from pathlib import Path

from toolcar import tool


@tool
async def echo(text, number, key):
    return {"text": text, "number": number, "key": key}


@tool
def produce(size):
    return "x" * size


@tool
def charge(folder):
    with Path(folder, "started").open("a") as log:
        log.write("started\n")
    while not Path(folder, "go").exists():
        time.sleep(0.01)
    return "done"


@tool
def watch(folder):
    try:
        return charge(folder)
    finally:
        Path(folder, "stopped").touch()


@tool
def explode():
    raise RuntimeError


@tool
def whoami(user):
    return user
