"""Load through the Go and TypeScript clients."""

import json
import shutil
import subprocess
import sys

from benchmarks import rig
from benchmarks.workload import ARGUMENTS

_GO, _TYPESCRIPT = (rig.HERE.parent / "client" / name for name in ("go", "typescript"))
GO_PROGRAMS = _GO / "build"


def build() -> None:
    if not (shutil.which("go") and shutil.which("npm")):
        sys.exit("The benchmark needs Go and Node.js.")
    programs = ["./internal/load", "./internal/offer"]
    subprocess.run(["go", "build", "-o", f"{GO_PROGRAMS}/", *programs], cwd=_GO, check=True)
    if not (_TYPESCRIPT / "node_modules").exists():
        subprocess.run(["npm", "ci", "--silent"], cwd=_TYPESCRIPT, check=True)
    subprocess.run(["npm", "run", "--silent", "build"], cwd=_TYPESCRIPT, check=True)


def through_go(server: rig.Server, tool: str, callers: int) -> rig.Load:
    return _load([GO_PROGRAMS / "load"], server, tool, callers)


def through_typescript(server: rig.Server, tool: str, callers: int) -> rig.Load:
    return _load(["node", _TYPESCRIPT / "build" / "load.js"], server, tool, callers)


def _load(program: list[object], server: rig.Server, tool: str, callers: int) -> rig.Load:
    arguments = json.dumps(ARGUMENTS[tool])
    return rig.program_load([*program, server.address, tool, arguments, callers, rig.SECONDS])
