"""Start-up, reload, listing and each command, with small and large tool folders.

`python -m benchmarks.commands protobuf:100:10 type-hints:100:1` times other folders, each given
as KIND:TOOLS:MODULES.
"""

import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks import rig
from toolcar.providers import FORMATS
from toolcar_client import Client

FOLDERS = ["protobuf:10:1", "protobuf:1000:1", "type-hints:1000:20"]
CALL = ["get_order_0", '{"order_id": "a"}']

PROTO_HEAD = """syntax = "proto3";
package shop.m{n};
import "buf/validate/validate.proto";
import "toolcar/v1/options.proto";
"""
RPC = """
  // Looks up an order in shop {n}.
  rpc GetOrder{n}(Request{n}) returns (Order{n}) {{
    option idempotency_level = NO_SIDE_EFFECTS;
    option (toolcar.v1.tool).name = "get_order_{n}";
  }}"""
MESSAGES = """
message Request{n} {{
  // The number on the receipt.
  string order_id = 1 [(buf.validate.field).string = {{min_len: 1, max_len: 32}}];
  // How many events to return.
  optional int32 events = 2 [(toolcar.v1.field).default_json = "3"];
}}
message Order{n} {{ string state = 1; repeated string events = 2; }}
"""
MODULE_HEAD = {
    "protobuf": "from toolcar import tool\n",
    "type-hints": """from typing import Annotated
from pydantic import BaseModel, Field
from toolcar import tool
""",
}
HANDLER = {
    "protobuf": """
@tool
def get_order_{n}(order_id, events):
    return {{"state": "shipped", "events": []}}
""",
    "type-hints": '''
class Order{n}(BaseModel):
    state: str
    events: list[str]

@tool(idempotency_level="NO_SIDE_EFFECTS")
def get_order_{n}(order_id: Annotated[str, Field(max_length=32)], events: int = 3) -> Order{n}:
    """Looks up an order in shop {n}.

    Args:
        order_id: The number on the receipt.
        events: How many events to return.
    """
    return Order{n}(state="shipped", events=[])
''',
}


def write_tools(folder: Path, kind: str, tools: int, modules: int) -> None:
    for module in range(modules):
        numbers = range(module, tools, modules)
        handlers = MODULE_HEAD[kind] + _repeat(HANDLER[kind], numbers)
        (folder / f"shop{module}.py").write_text(handlers)
        if kind == "protobuf":
            service = f"service Orders {{{_repeat(RPC, numbers)}\n}}"
            contract = PROTO_HEAD.format(n=module) + service + _repeat(MESSAGES, numbers)
            (folder / f"shop{module}.proto").write_text(contract)


def _repeat(template: str, numbers: range) -> str:
    return "".join(template.format(n=n) for n in numbers)


def timed(*steps: Callable[[], object]) -> str:
    """The slowest of the steps."""
    seconds = []
    for step in steps:
        began = time.monotonic()
        step()
        seconds.append(time.monotonic() - began)
    return f"{max(seconds) * 1000:,.0f} ms"


def command(*words: object) -> Callable[[], object]:
    return partial(subprocess.run, list(map(str, words)), check=True, stdout=subprocess.DEVNULL)


toolcar = partial(command, sys.executable, "-m", "toolcar")


def reload(server: rig.Server, folder: Path) -> None:
    (folder / "toolcar.toml").write_text("[tools.get_order_0]\ntimeout = 2")
    server.process.send_signal(signal.SIGHUP)
    give_up = time.monotonic() + 120
    while '"reloaded"' not in server.log.read_text():
        if time.monotonic() > give_up:
            sys.exit(f"The sidecar did not reload:\n{server.log.read_text()}")
        time.sleep(0.005)


def while_serving(folder: Path) -> Iterator[tuple[str, str]]:
    with rig.sidecar(folder, pin=False) as server, Client(server.address) as client:
        yield "`serve`, until it listens", f"{server.start_seconds * 1000:,.0f} ms"
        yield "First call", timed(lambda: client.call(*CALL).value)
        yield "Idle memory", f"{server.memory_mb():.0f} MB"
        listings = [partial(client.list_tools, format) for format in FORMATS]
        yield "First `ListTools`, slowest format", timed(*listings)
        yield "Later `ListTools`, slowest format", timed(*listings)
        searches = [partial(listing, query="an order in shop 7") for listing in listings]
        yield "First `ListTools` with a query", timed(searches[0])
        yield "Later ones, slowest format", timed(*searches[1:])
        describe = command("grpcurl", "-plaintext", server.address, "describe")
        yield "`grpcurl describe`", timed(describe)
        yield "`list --address`", timed(toolcar("list", "--address", server.address))
        yield "`call --address`", timed(toolcar("call", *CALL, "--address", server.address))
        yield "Reload", timed(partial(reload, server, folder))


def without_a_sidecar(folder: Path) -> Iterator[tuple[str, str]]:
    snapshot = folder / "contracts.json"
    yield "`call --dir`", timed(toolcar("call", *CALL, "--dir", folder))
    yield "`export --format openai`", timed(toolcar("export", folder, "--format", "openai"))
    yield "`check --save`", timed(toolcar("check", folder, "--save", snapshot))
    yield "`check --against`", timed(toolcar("check", folder, "--against", snapshot))
    yield "`init`", timed(toolcar("init", folder / "new"))
    yield "`--help`", timed(toolcar("--help"))


def measure(description: str) -> dict[str, str]:
    kind, tools, modules = description.split(":")
    with tempfile.TemporaryDirectory() as scratch:
        write_tools(folder := Path(scratch), kind, int(tools), int(modules))
        return dict([*while_serving(folder), *without_a_sidecar(folder)])


def main() -> None:
    columns = {description: measure(description) for description in sys.argv[1:] or FOLDERS}
    labels = next(iter(columns.values()))
    rows = [[label, *(column[label] for column in columns.values())] for label in labels]
    rig.print_table(["Kind:tools:modules", *columns], rows)


if __name__ == "__main__":
    main()
