"""Three times the sidecar's capacity, offered whatever it answers, and ten times the usual size."""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path

from benchmarks import calls, clients, rig
from benchmarks.workload import ARGUMENTS

WAITING_HANDLERS = """
import asyncio, time
from toolcar import tool

@tool
def waits() -> int:
    time.sleep(0.1)
    return 1

@tool
async def waits_async() -> int:
    await asyncio.sleep(1)
    return 1
"""
# Longer than a call's timeout, so that every queue is as full as it gets.
SETTLING_SECONDS = 7


def overload(folder: Path, rpcs: str, tool: str, callers: int) -> list[str]:
    """Capacity is the mean of what this many callers get before the overload and after it."""
    closed_loop = calls.unary if rpcs == "unary" else clients.through_go
    with rig.sidecar(folder) as server:
        before = closed_loop(server, tool, callers).rate
        command = [clients.GO_PROGRAMS / "offer", rpcs, server.address, tool]
        command += [json.dumps(ARGUMENTS[tool]), 3 * before, SETTLING_SECONDS, rig.SECONDS]
        endings = json.loads(subprocess.check_output(rig.pinned(rig.LOAD_CORE, command)))
        memory = server.memory_mb()
    with rig.sidecar(folder) as server:
        capacity = (before + closed_loop(server, tool, callers).rate) / 2
    served = endings.pop("OK", {"rate": 0, "p50": 0})
    others = [
        f"{ending}: {of['rate']:,.0f} in {of['p50']:,.0f} ms" for ending, of in endings.items()
    ]
    return [
        *(tool, rpcs, f"{capacity:,.0f}", f"{served['rate']:,.0f} in {served['p50']:,.0f} ms"),
        *(f"{served['rate'] / capacity:.0%}", "; ".join(others), f"{memory:.0f}"),
    ]


def crowd(folder: Path, tool: str, callers: int) -> list[str]:
    with rig.sidecar(folder) as server:
        load = rig.client_load("async", server.address, tool, callers)
        figures = [load.rate, load.percentile_ms(50), load.percentile_ms(99), server.memory_mb()]
    return [f"{callers:,}", tool, *(f"{figure:,.0f}" for figure in figures)]


def main() -> None:
    clients.build()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(shutil.copytree(rig.TOOLS, scratch, dirs_exist_ok=True))
        (folder / "waiting.py").write_text(WAITING_HANDLERS)
        loads = [("stream", "waits", 48), ("unary", "waits", 48), ("stream", "summary", 512)]
        loads += [("stream", "summary_async", 512), ("unary", "summary", 32)]
        loads += [("stream", "count_items", 16)]
        rig.print_table(
            ["Tool", "Rpcs", "Capacity, calls/s", "Served", "Kept", "The rest", "PSS MB"],
            [overload(folder, *load) for load in loads],
        )
        print()
        crowds = [("summary", 1000), ("waits_async", 1000), ("waits", 200)]
        rig.print_table(
            ["Callers", "Tool", "Calls/s", "p50 ms", "p99 ms", "PSS MB"],
            [crowd(folder, tool, callers) for tool, callers in crowds],
        )


if __name__ == "__main__":
    main()
