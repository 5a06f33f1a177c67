"""Calls a second and latency through the Go and TypeScript clients."""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import rig
from benchmarks.workload import ARGUMENTS

CLIENTS = rig.HERE.parent / "client"
TOOLS = {"summary": "blocking", "summary_async": "async"}


def build(scratch: Path) -> dict[str, list[object]]:
    """Return each load program's command."""
    if not (shutil.which("go") and shutil.which("npm")):
        sys.exit("The benchmark needs Go and Node.js.")
    go, typescript = CLIENTS / "go", CLIENTS / "typescript"
    subprocess.run(["go", "build", "-o", scratch / "load", "./internal/load"], cwd=go, check=True)
    if not (typescript / "node_modules").exists():
        subprocess.run(["npm", "ci", "--silent"], cwd=typescript, check=True)
    subprocess.run(["npm", "run", "--silent", "build"], cwd=typescript, check=True)
    return {"Go": [scratch / "load"], "TypeScript": ["node", typescript / "build" / "load.js"]}


def measure(program: list[object], address: str, tool: str, callers: int) -> list[str]:
    command = [*program, address, tool, json.dumps(ARGUMENTS[tool]), callers, rig.SECONDS]
    load = json.loads(subprocess.check_output(rig.pinned(rig.LOAD_CORE, command)))
    return [f"{load['rate']:,.0f}", f"{load['p50']:.2f}", f"{load['p99']:.2f}"]


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        programs = build(Path(scratch))
        with rig.sidecar() as server:
            rows = [
                [language, kind, callers, *measure(program, server.address, tool, callers)]
                for language, program in programs.items()
                for tool, kind in TOOLS.items()
                for callers in (1, 32)
            ]
    rig.print_table(["Client", "Tool", "Callers", "Calls/s", "p50 ms", "p99 ms"], rows)


if __name__ == "__main__":
    main()
