"""Start-up time and memory, for sizing a container."""

import statistics
import tempfile
import time
from pathlib import Path

from benchmarks import rig
from toolcar_client import Call, Client

QUICKSTART = rig.HERE.parent / "examples" / "quickstart"
HANDLERS = """
import time
from toolcar import tool

@tool(timeout=10)
def wait() -> None:
    time.sleep(1)

@tool(timeout=10)
def rows() -> list[str]:
    return [f"row {number}" for number in range(20_000)]
"""


def start_quickstart() -> tuple[float, float]:
    with rig.sidecar(QUICKSTART, pin=False) as server, Client(server.address) as client:
        began = time.monotonic()
        assert client.call("query_resource_summary", {"resource_key": "orders-db"}).ok
        return server.start_seconds + time.monotonic() - began, server.memory_mb()


def main() -> None:
    seconds, memory = zip(*(start_quickstart() for _ in range(7)), strict=True)
    rows = [
        ["examples/quickstart, from start to first answer", f"{statistics.median(seconds):.2f} s"],
        ["examples/quickstart, idle", f"{statistics.median(memory):.0f} MB"],
    ]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "handlers.py").write_text(HANDLERS)
        with rig.sidecar(Path(folder), pin=False) as server, Client(server.address) as client:
            for label, calls in [
                ("Two type-hinted tools, idle", []),
                ("The same, with 24 workers busy", [Call("wait")] * 24),
                ("The same, once a result has been shortened", [Call("rows")]),
            ]:
                assert all(outcome.ok for outcome in client.batch(calls))
                rows.append([label, f"{server.memory_mb():.0f} MB"])
    rig.print_table(["Sidecar", "Measured"], rows)


if __name__ == "__main__":
    main()
