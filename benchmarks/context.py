"""What trimming loses, what search finds, how much shrinks, and how long it all takes."""

import json
import random
import statistics
import sys
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from benchmarks import rig, workload
from toolcar.context import documents, handles, pages
from toolcar.context.tool_search import ToolIndex
from toolcar.context.trimming.pieces import TrimRequest
from toolcar.context.trimming.trimmer import trim
from toolcar.contracts.json_schema import JsonSchemaContract
from toolcar.core.settings import ToolSettings
from toolcar.core.tool import Tool
from toolcar_client import Client

DATA = rig.HERE.parent.parent / "shared" / "data"
History = list[dict[str, Any]]


def tau_bench(held_out: bool) -> list[History]:
    """The rules were worked out on the tasks whose number divides by four."""
    records = _lines(DATA / "tau-bench" / "gpt-4o-airline.jsonl")
    return [each["messages"] for each in records if bool(each["task_id"] % 4) == held_out]


def swe_agent() -> list[History]:
    return [json.loads(path.read_text()) for path in sorted(DATA.glob("swe-agent/*calling*.json"))]


def losses(conversations: list[History], divisor: int, keep_last_turns: int) -> Counter[str]:
    """Trim the history before each call, and look for the call's arguments in what is left."""
    tally: Counter[str] = Counter()
    for messages in conversations:
        for at, message in enumerate(messages):
            if not message.get("tool_calls"):
                continue
            history = [each for each in messages[:at] if each["role"] != "system"]
            request = TrimRequest("openai", json.dumps(history), 2**31, keep_last_turns)
            if (size := trim(request, None).report()["tokens_before"]) < 1000:
                continue
            trimmed = trim(request._replace(max_tokens=size // divisor), b"key")
            tally.update(histories=1, unfit=not trimmed.fits)
            before, after = _text(history), _text(json.loads(trimmed.messages_json))
            stored = b"".join(trimmed.to_store[h] for h in handles.find_all(after)).decode()
            for call in message["tool_calls"]:
                for value in _strings(json.loads(call["function"]["arguments"])):
                    if 3 <= len(value) <= 40 and value in before:
                        lost = value not in after
                        gone = (
                            lost and value not in stored and json.dumps(value)[1:-1] not in stored
                        )
                        tally.update(values=1, lost=lost, unreachable=gone)
                        tally.update(
                            values_that_fit=trimmed.fits, lost_that_fit=lost and trimmed.fits
                        )
    return tally


def bfcl(*sets: str) -> tuple[ToolIndex, list[tuple[str, str]]]:
    """The first definition of each name, and each request with its first expected tool."""
    tools, requests = {}, []
    for name in (f"BFCL_v4_{each}.jsonl" for each in sets):
        answers = _lines(DATA / "bfcl" / "possible_answer" / name)
        for case, answer in zip(_lines(DATA / "bfcl" / name), answers, strict=True):
            for function in case["function"]:
                tools.setdefault(function["name"], function)
            asked = " ".join(m["content"] for m in case["question"][0] if m["role"] == "user")
            requests.append((asked, next(iter(answer["ground_truth"][0]))))
    return ToolIndex([_tool(function) for function in tools.values()]), requests


def recall(index: ToolIndex, requests: list[tuple[str, str]]) -> float:
    found = (name in [tool.name for tool in index.search(asked, 5)] for asked, name in requests)
    return sum(found) / len(requests)


def planted_facts(places: int) -> tuple[documents.Outline, int]:
    """The outline of 16,000 tokens of real prose, and how many facts are the first match."""
    said = (m["content"] for c in tau_bench(True) for m in c if m["role"] == "assistant")
    text = "\n\n".join(filter(None, said))[:67_000]
    fact, handle = "The lounge door code for gold members is 48213.", f"d{handles.BLANK[1:]}"
    found = 0
    for place in range(places):
        at = text.rfind(" ", 0, len(text) * place // (places - 1)) + 1
        content = f"{text[:at]}{fact} {text[at:]}".encode()
        page = pages.read(content, handle, "", "What is the code of the lounge door?", 0, 4000)
        found += fact in json.loads(page)["matches"][0]["text"]
    return documents.describe(text, "Support answers", handle), found


def main() -> None:
    if not DATA.exists():
        sys.exit(f"This benchmark needs the public data in {DATA}.")
    sets = {"tau-bench, tuned on": tau_bench(False), "tau-bench, held out": tau_bench(True)}
    rows = [
        [name, keep, f"1/{divisor}", *_shares(losses(conversations, divisor, keep))]
        for name, conversations in (sets | {"swe-agent": swe_agent()}).items()
        for keep in ((2,) if name == "swe-agent" else (2, 1))
        for divisor in (2, 4)
    ]
    header = ["Data", "Turns kept", "Budget", "Values", "Lost", "Unreachable", "Did not fit"]
    rig.print_table([*header, "Lost where it fit"], rows)

    index, requests = bfcl("multiple", "live_multiple")
    began = time.perf_counter()
    overall = recall(index, requests)
    query_ms = (time.perf_counter() - began) / len(requests) * 1000
    others = bfcl("simple_python", "live_simple", "parallel", "parallel_multiple")
    outline, found = planted_facts(100)
    rows = [
        ["Right tool in the first five, all requests", f"{overall:.1%}"],
        ["the half that was tuned on", f"{recall(index, requests[::2]):.1%}"],
        ["the half that was held out", f"{recall(index, requests[1::2]):.1%}"],
        ["the four other sets, held out", f"{recall(*others):.1%}"],
        ["One tool search", f"{query_ms:.2f} ms"],
        ["Document, and its prompt", f"{outline.document_tokens}, {outline.prompt_tokens} tokens"],
        ["Planted facts that are the first match", f"{found} of 100"],
        *_timings(),
    ]
    print()
    rig.print_table(["Measure", "Result"], rows)


def _timings() -> Iterator[list[str]]:
    conversations = tau_bench(False) + tau_bench(True)
    random.Random(0).shuffle(conversations)
    messages = [message for each in conversations for message in each[1:]]
    with rig.sidecar(pin=False) as server, Client(server.address) as client:

        def call_ms() -> float:
            began = time.perf_counter()
            assert client.call("summary", workload.SMALL).ok
            return (time.perf_counter() - began) * 1000

        def trim_ms(text: str) -> tuple[float, int]:
            began = time.perf_counter()
            trimmed = client.trim_context("openai", text, max_tokens=32_000)
            return (time.perf_counter() - began) * 1000, trimmed.tokens_before

        for text in json.dumps(messages), json.dumps(messages * 10):
            milliseconds, size = sorted(trim_ms(text) for _ in range(5))[2]
            yield [f"Trim of {size:,} tokens through the client, median", f"{milliseconds:.0f} ms"]
        with ThreadPoolExecutor(1) as pool:
            trimming, during = pool.submit(lambda: [trim_ms(text) for _ in range(3)]), []
            while not trimming.done():
                during.append(call_ms())
        for when, times in ("during those", during), ("without", [call_ms() for _ in range(2000)]):
            middle, high = statistics.median(times), statistics.quantiles(times, n=100)[98]
            figures = f"{middle:.2f}, {high:.2f}, {max(times):.0f} ms"
            yield [f"A call {when} trims: median, p99, worst", figures]


def _shares(tally: Counter[str]) -> list[object]:
    return [
        tally["values"],
        f"{tally['lost'] / tally['values']:.1%}",
        tally["unreachable"],
        f"{tally['unfit']} of {tally['histories']}",
        f"{tally['lost_that_fit'] / tally['values_that_fit']:.1%}"
        if tally["values_that_fit"]
        else "",
    ]


def _tool(function: dict[str, Any]) -> Tool:
    contract, name = JsonSchemaContract(function["parameters"], {}), function["name"]
    return Tool(name, function["description"], ToolSettings(name), contract, executor=None)


def _text(history: History) -> str:
    calls = (call["function"]["arguments"] for m in history for call in m.get("tool_calls") or ())
    return "\n".join([*(message.get("content") or "" for message in history), *calls])


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


def _lines(path: Path) -> list[Any]:
    return [json.loads(line) for line in path.read_text().splitlines()]


if __name__ == "__main__":
    main()
