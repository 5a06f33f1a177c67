"""Shows a good call, a bad key, a hang and a crash. `make demo` runs it."""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from toolcar_client import Client

FAULTY_TOOLS = """
import ctypes, re
from toolcar import tool

@tool(timeout=1, idempotency_level="NO_SIDE_EFFECTS", fallback_json='"unknown"')
def matches(text: str) -> str:
    return "yes" if re.match(r"(a+)+$", text) else "no"

@tool
def crash() -> None:
    ctypes.string_at(0)
"""
CALLS = [
    ("A good call", "query_resource_summary", '{"resource_key": "orders-db"}'),
    ("A bad key", "query_resource_summary", '{"resource_key": ""}'),
    ("A hang: this match would take hours", "matches", f'{{"text": "{"a" * 40}b"}}'),
    ("A crash: a segmentation fault", "crash", "{}"),
    ("The same tool as the hang, still served", "matches", '{"text": "aaa"}'),
]

with tempfile.TemporaryDirectory() as scratch:
    folder = shutil.copytree(Path(__file__).parent / "quickstart", Path(scratch, "tools"))
    (folder / "faulty.py").write_text(FAULTY_TOOLS)
    address = f"unix:{scratch}/socket"
    command = [sys.executable, "-m", "toolcar", "serve", folder, "--listen", address]
    sidecar = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        with Client(address, connect_timeout=30) as client:
            client.list_tools()
            for title, name, arguments in CALLS:
                began = time.monotonic()
                outcome = client.call(name, arguments)
                print(f"{title} ({time.monotonic() - began:.3f} s)")
                print(f"  > {name} {arguments}\n  < {outcome.content}\n")
    finally:
        sidecar.terminate()
        sidecar.wait()
