"""Reading and validating arguments beside Pydantic, and the start-up of a large folder."""

import json
import tempfile
import time
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, Field

from benchmarks import rig
from toolcar.contracts.json_schema import JsonSchemaContract
from toolcar.contracts.proto.compiler import compile_protos
from toolcar.contracts.proto.contract import ProtoContract
from toolcar.contracts.proto.descriptors import Descriptors
from toolcar.core.tool import Contract, ReadOptions
from toolcar.worker.bindings.pydantic_schemas import input_schema_of

SIZES = (90_000, 900_000)
TOOLS = 1000
HEADER = """
syntax = "proto3";
import "buf/validate/validate.proto";
import "toolcar/v1/options.proto";
"""
MESSAGES = """
message Line {
  string sku = 1 [(buf.validate.field).string = {min_len: 1, max_len: 32}];
  int32 quantity = 2 [(buf.validate.field).int32 = {gte: 1, lte: 99}];
  double price = 3;
  optional string unit = 4 [(toolcar.v1.field).default_json = '"each"'];
}
message Node { string name = 1; repeated Node children = 2; }
message Request {
  repeated Line lines = 1;
  repeated string texts = 2;
  repeated Node trees = 3;
  map<string, int32> counts = 4;
  repeated double numbers = 5;
}
"""


class Line(BaseModel):
    sku: Annotated[str, Field(min_length=1, max_length=32)]
    quantity: Annotated[int, Field(ge=1, le=99)]
    price: float
    unit: str = "each"


class Node(BaseModel):
    name: str
    children: list["Node"]


class Request(BaseModel):
    lines: list[Line] = []
    texts: list[str] = []
    trees: list[Node] = []
    counts: dict[str, int] = {}
    numbers: list[float] = []


class Shape(NamedTuple):
    name: str
    field: str
    item: Callable[[int], Any]

    def text(self, size: int) -> str:
        count = size // (len(json.dumps(self.item(1000))) + 2)
        items = [self.item(n) for n in range(count)]
        return json.dumps({self.field: dict(items) if self.field == "counts" else items})


def line(n: int) -> dict[str, Any]:
    return {"sku": f"sku-{n}", "quantity": n % 99 + 1, "price": n / 4}


def tree(depth: int) -> dict[str, Any]:
    return {"name": f"node-{depth}", "children": [tree(depth - 1)] if depth else []}


SHAPES = [
    Shape("records", "lines", lambda n: line(n) | {"unit": "box"}),
    Shape("records with defaults", "lines", line),
    Shape("long strings", "texts", lambda n: f'Line {n} of a "long" text.\n' * 300),
    Shape("deep nesting", "trees", lambda n: tree(28)),
    Shape("a map", "counts", lambda n: (f"key-{n}", n)),
    Shape("numbers", "numbers", lambda n: n / 8),
]


def milliseconds(work: Callable[[], object]) -> float:
    return 1000 * min(timeit.repeat(work, timer=time.process_time, number=1, repeat=15))


def reading_rows() -> list[list[str]]:
    serialized, _ = compile_protos({"a.proto": (HEADER + MESSAGES).encode()})
    proto = ProtoContract(Descriptors(serialized), "Request", "Request")
    schema = JsonSchemaContract(input_schema_of(Request), {})

    def read(contract: Contract, text: str) -> bytes:
        return contract.read(text, {}, ReadOptions(quick=True))[0]

    def read_then_build(text: str) -> Request:
        """A Pydantic tool's arguments are read by their schema, and built in the worker."""
        return Request.model_validate_json(read(schema, text))

    rows = []
    for shape in SHAPES:
        for size in SIZES:
            text = shape.text(size)
            peer = milliseconds(partial(Request.model_validate_json, text))
            readers = partial(read, proto), partial(read, schema), read_then_build
            times = [milliseconds(partial(reader, text)) for reader in readers]
            cells = [f"{each:.2f} ms ({each / peer:.1f}x)" for each in times]
            rows.append([shape.name, f"{size // 1000} KB", f"{peer:.2f} ms", *cells])
    return rows


def proto_folder() -> dict[str, str]:
    rpcs = "".join(f"// Does it.\nrpc Do{n}(In{n}) returns (Out{n});\n" for n in range(TOOLS))
    key = "string key = 1 [(buf.validate.field).string.min_len = 1];"
    limit = 'optional int32 limit = 2 [(toolcar.v1.field).default_json = "10"];'
    messages = "".join(
        f"message In{n} {{ {key} {limit} }}\nmessage Out{n} {{ string key = 1; }}\n"
        for n in range(TOOLS)
    )
    handlers = "".join(f"@tool\ndef do{n}(key, limit): return key\n" for n in range(TOOLS))
    return {
        "tools.proto": f"{HEADER}service Tools {{\n{rpcs}}}\n{messages}",
        "tools.py": f"from toolcar import tool\n{handlers}",
    }


def pydantic_folder() -> dict[str, str]:
    handlers = "".join(
        f"class Out{n}(BaseModel):\n    key: str\n"
        f"@tool\ndef do{n}(key: str = Field(min_length=1), limit: int = 10) -> Out{n}:\n"
        f'    """Does it."""\n    return Out{n}(key=key)\n'
        for n in range(TOOLS)
    )
    imports = "from pydantic import BaseModel, Field\nfrom toolcar import tool\n"
    return {"tools.py": imports + handlers}


def start_row(kind: str, files: dict[str, str]) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        for name, text in files.items():
            Path(folder, name).write_text(text)
        with rig.sidecar(Path(folder), pin=False) as server:
            return [kind, f"{server.start_seconds:.1f} s", f"{server.cpu_seconds():.1f} s"]


def main() -> None:
    kinds = ["Protobuf", "JSON Schema", "Pydantic tool"]
    rig.print_table(["Arguments", "Size", "`model_validate_json`", *kinds], reading_rows())
    print()
    rows = [start_row("Protobuf", proto_folder()), start_row("Pydantic", pydantic_folder())]
    rig.print_table([f"{TOOLS:,} tools", "Ready in", "CPU time, all processes"], rows)


if __name__ == "__main__":
    main()
