"""Tools that misbehave. Those that overrun keep writing to a file for as long as they live."""

import asyncio
import contextlib
import ctypes
import multiprocessing
import os
import re
import shlex
import subprocess
import sys
import threading
import time
from pathlib import Path

from toolcar import tool

overruns = tool(timeout=0.5)
BEAT = "import sys, time\nfor _ in range(3000): open(sys.argv[1], 'a').write(f'{time.time()}\\n'); time.sleep(0.01)"  # noqa: E501
tasks = set()


def shell_beat(path):
    return shlex.join([sys.executable, "-ISc", BEAT, path])


def note(path):
    with Path(path).open("a") as file:
        print(time.time(), file=file)


def beat(path):
    for _ in range(3000):
        note(path)
        time.sleep(0.01)


@tool(idempotency_level="NO_SIDE_EFFECTS")
def pid() -> int:
    return os.getpid()


@tool
async def async_pid(seconds: float = 0) -> int:
    await asyncio.sleep(seconds)
    return os.getpid()


@overruns
def sleeps(path: str) -> None:
    beat(path)


@overruns
def spins(path: str) -> None:
    while True:
        sum(range(100_000))
        note(path)


@overruns
def backtracks(path: str) -> None:
    note(path)
    re.match(r"(a+)+$", "a" * 40 + "b")
    note(path)


@overruns
def sits_in_c(path: str) -> None:
    note(path)
    sum(range(10**11))
    note(path)


@overruns
def swallows(path: str) -> None:
    while True:
        with contextlib.suppress(BaseException):
            beat(path)


@overruns
def leaves_a_child(path: str) -> None:
    subprocess.Popen([sys.executable, "-ISc", BEAT, path])
    beat(path)


@overruns
def leaves_a_daemon(path: str) -> None:
    escape = f"import os\nif os.fork(): os._exit(0)\nos.setsid()\n{BEAT}"
    subprocess.run([sys.executable, "-ISc", escape, path], env={}, check=True)
    beat(path)


@overruns
def leaves_a_thread(path: str) -> None:
    threading.Thread(target=beat, args=[path]).start()
    time.sleep(60)


@overruns
async def blocks_the_loop(path: str) -> None:
    beat(path)


@overruns
async def swallows_cancellation(path: str) -> None:
    while True:
        with contextlib.suppress(BaseException):
            note(path)
            await asyncio.sleep(0.01)


@overruns
async def awaits_a_thread(path: str) -> None:
    await asyncio.to_thread(beat, path)


@overruns
async def awaits_a_child(path: str) -> None:
    note(path)
    child = await asyncio.create_subprocess_exec(sys.executable, "-ISc", BEAT, path)
    await child.wait()


@overruns
async def leaves_a_task(path: str) -> None:
    async def beat_for_ever():
        while True:
            note(path)
            await asyncio.sleep(0.01)

    tasks.add(asyncio.create_task(beat_for_ever()))
    await asyncio.sleep(60)


@overruns
async def leaves_a_timer(path: str) -> None:
    note(path)
    asyncio.get_running_loop().call_later(1.2, note, path)
    await asyncio.sleep(60)


@overruns
def cleans_up(path: str) -> None:
    try:
        time.sleep(60)
    finally:
        note(path)


@tool(timeout=30, idempotency_level="NO_SIDE_EFFECTS")
def reads(path: str) -> None:
    beat(path)


@tool(timeout=30)
def pays(path: str, seconds: float) -> None:
    note(path)
    time.sleep(seconds)
    note(path)


@tool(timeout=4)
def hangs(spinning: bool = False) -> None:
    if spinning:
        sum(range(10**11))
    time.sleep(60)


@tool(timeout=20)
def dies(how: str) -> None:
    if how == "exit":
        os._exit(3)
    if how == "segfault":
        ctypes.string_at(0)
    hoard = []
    while True:
        hoard.append(bytearray(os.urandom(64)) * 200_000)


@tool(timeout=20)
async def dies_async(seconds: float) -> None:
    await asyncio.sleep(seconds)
    os._exit(3)


@tool
def raises(name: str) -> None:
    raise {"SystemExit": SystemExit, "KeyboardInterrupt": KeyboardInterrupt}[name]


@tool(timeout=30)
def floods() -> str:
    for _ in range(200_000):
        print("x" * 200)
    return "done"


@tool
def prints(text: str) -> None:
    print(text)


@overruns
async def awaits_a_spawned_process(path: str) -> None:
    note(path)
    multiprocessing.get_context("spawn").Process(target=os.system, args=[shell_beat(path)]).start()
    await asyncio.sleep(60)


@tool(timeout=20)
async def borrows_a_thread(path: str = "", seconds: float = 0) -> int:
    """Has anyio's thread beat, or only brings it into being."""
    import anyio

    await anyio.to_thread.run_sync(beat if path else str, path)
    await asyncio.sleep(seconds)
    return os.getpid()


@tool(timeout=20)
async def runs_a_child(seconds: float) -> int:
    child = await asyncio.create_subprocess_exec("sleep", str(seconds))
    try:
        return await child.wait()
    finally:
        with contextlib.suppress(ProcessLookupError):
            child.kill()


@tool(timeout=20)
def fails_in_a_task(secret: str) -> None:
    async def fail():
        raise ValueError(secret)

    async def main():
        asyncio.create_task(fail())  # noqa: RUF006
        await asyncio.sleep(0.01)

    asyncio.run(main())


@tool(timeout=20)
def waits_for_a_child(path: str) -> None:
    os.system(shell_beat(path))
