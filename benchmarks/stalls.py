"""The longest that a bystander's call waits while the sidecar takes inputs that are hard on it."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import grpc

from benchmarks import rig
from toolcar.core.settings import MIB
from toolcar.pipeline.pacing import MEDIUM_BYTES, SMALL_BYTES, TINY_BYTES
from toolcar.v1 import service_pb2 as api

LIMIT_MS = 50
# A stall shows each time and noise does not, so a case that is over the limit is tried again.
ATTEMPTS = 3
SERVICE = "/toolcar.v1.ToolService/"
HANDLERS = """
from typing import Any
from pydantic import BaseModel
from toolcar import tool

class Item(BaseModel):
    sku: str
    quantity: int
    price: float

@tool
def hinted(items: list[Item]) -> int:
    return len(items)

@tool(timeout=20)
def rows(count: int) -> list[str]:
    return ["x" * 97] * count
"""
# Each is repeated in a list, for as often as it fits.
ITEMS = {
    "valid": '{"sku":"a","quantity":1,"price":1}',
    "every item repaired": "{'SKU':'a',quantity:'1',price:1,}",
    "every item wrong": "{}",
    "unknown keys": '{"skv":1}',
    "wide": "0",
    "deep": "[" * 60 + "]" * 60,
}
Request = tuple[str, bytes]


def arguments(item: str, size: int) -> str:
    return f'{{"items":[{",".join([item] * ((size - 12) // (len(item) + 1)))}]}}'


def batch(tool: str, text: str, count: int) -> Request:
    calls = [
        api.CallToolRequest(name=tool, arguments_json=text, run_id=os.urandom(8).hex())
        for _ in range(count)
    ]
    return SERVICE + "BatchCallTools", api.BatchCallToolsRequest(calls=calls).SerializeToString()


def turn(text: str, count: int) -> Request:
    function = {"name": "count_items", "arguments": text}
    calls = [{"id": f"c{n}", "type": "function", "function": function} for n in range(count)]
    choice = {"finish_reason": "tool_calls", "message": {"role": "assistant", "tool_calls": calls}}
    request = api.RunTurnRequest(format="openai", response_json=json.dumps({"choices": [choice]}))
    return SERVICE + "RunTurn", request.SerializeToString()


def cases() -> Iterator[tuple[str, list[Request]]]:
    """Each case's name, and the requests of which it is the worst."""
    for size, count in (TINY_BYTES, 128), (SMALL_BYTES, 128), (MEDIUM_BYTES, 8), (MIB, 1):
        for name, item in ITEMS.items():
            text = arguments(item, size)
            requests = [batch(tool, text, count) for tool in ("count_items", "hinted")]
            yield f"{count} x {size:,} B, {name}", requests
    yield "60 x 1 MiB of text", [batch("summary", json.dumps("x" * (MIB - 2)), 60)]
    yield "128 unknown tools", [batch(name, "{}", 128) for name in ("sumary", "<x>" * 150)]
    for name, item in ("valid", b"\n\x05\n\x01a\x10\x01"), ("every item wrong", b"\n\0"):
        sizes = SMALL_BYTES, MEDIUM_BYTES, MIB
        requests = [("/bench.v1.Bench/CountItems", item * (size // len(item))) for size in sizes]
        yield f"typed rpcs, {name}", requests
    yield "a turn of 1,024 calls", [turn("{}", 1024)]
    yield "a turn of 1 MiB", [turn(arguments("0", 7900), 128), turn(arguments("0", MIB), 1)]
    for megabytes in 1, 8, 60:
        yield f"a result of {megabytes} MB", [batch("rows", f'{{"count":{megabytes}0000}}', 1)]


def watch(address: str) -> None:
    """The bystander, in a process of its own: when each call ended, and how long it took."""
    request = api.CallToolRequest(name="summary", arguments_json='{"resource_key":"a"}')
    call = grpc.insecure_channel(address).unary_unary(SERVICE + "CallTool")
    while True:
        began = time.monotonic()
        assert b"healthy" in call(request.SerializeToString())
        print(time.monotonic(), time.monotonic() - began, flush=True)
        time.sleep(0.002)


@contextlib.contextmanager
def bystander(address: str, log: Path) -> Iterator[Callable[[], float]]:
    """Yields a function that gives its longest wait, in ms, since that was last called."""
    with log.open("w") as written, log.open() as lines:
        command = [sys.executable, "-m", "benchmarks.stalls", address]
        process = subprocess.Popen(command, stdout=written, cwd=rig.HERE.parent)

        def longest_wait() -> float:
            now, ended, longest = time.monotonic(), 0.0, 0.0
            while ended < now:
                assert process.poll() is None, "the bystander's call failed"
                time.sleep(0.005)
                for line in lines.readlines():
                    ended, seconds = map(float, line.split())
                    longest = max(longest, seconds)
            return longest * 1000

        try:
            yield longest_wait
        finally:
            process.kill()
            process.wait()


def measure(server: rig.Server, longest_wait: Callable[[], float]) -> Iterator[list[str]]:
    channel = grpc.insecure_channel(server.address, [("grpc.max_receive_message_length", -1)])

    def stall(method: str, body: bytes) -> float:
        least = float("inf")
        for _ in range(ATTEMPTS):
            longest_wait()
            try:
                channel.unary_unary(method)(body)
            except grpc.RpcError:
                if method.startswith(SERVICE):  # Only a typed rpc fails by its status.
                    raise
            if (least := min(least, longest_wait())) < LIMIT_MS:
                break
        return least

    for name, requests in cases():
        worst = max(stall(*request) for request in requests)
        yield [name, f"{worst:.0f}", "yes" if worst < LIMIT_MS else "NO"]


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for source in filter(Path.is_file, rig.TOOLS.iterdir()):
            (folder / source.name).write_bytes(source.read_bytes())
        (folder / "more.py").write_text(HANDLERS)
        with (
            rig.sidecar(folder, pin=False) as server,
            bystander(server.address, folder / ".waits") as longest_wait,
        ):
            header = ["Input", "Longest wait, ms", f"Under {LIMIT_MS} ms"]
            rig.print_table(header, list(measure(server, longest_wait)))


if __name__ == "__main__":
    watch(sys.argv[1]) if sys.argv[1:] else main()
