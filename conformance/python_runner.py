"""The Python client's runner for the conformance suite. README.md has its protocol."""

import asyncio
import json
import re
import sys

import grpc
from opentelemetry import trace

from toolcar_client import AsyncClient, Call, RequestRefused, ToolError


class Operations:
    """One method for each `op`. It takes the order's fields, in snake case."""

    async def connect(self, address, connect_timeout_ms, token="", ca=""):
        self._token = token
        self._client = AsyncClient(
            address,
            token=lambda: self._token,
            credentials=grpc.ssl_channel_credentials(ca.encode()) if ca else None,
            connect_timeout=connect_timeout_ms / 1000,
        )

    async def token(self, token):
        self._token = token

    async def close(self):
        await self._client.close()

    async def call(self, integers=None, timeout_ms=None, **call):
        for name, digits in (integers or {}).items():
            call["arguments"][name] = int(digits)
        return outcome(await self._client.call(**call, timeout=timeout_ms and timeout_ms / 1000))

    async def batch(self, calls):
        outcomes = await self._client.batch(Call(**snake_case(call)) for call in calls)
        return {"outcomes": [outcome(each) for each in outcomes]}

    async def list(self, **options):
        listed = await self._client.list_tools(**options)
        return {"tools": [tool.name for tool in listed.tools], "definitions": listed.definitions}

    async def turn(self, **options):
        turn = await self._client.run_turn(**options)
        outcomes = [outcome(each) for each in turn.outcomes]
        return {**camel_case(turn, "messages", "run_id", "cut_off"), "outcomes": outcomes}

    async def trim(self, **options):
        trimmed = await self._client.trim_context(**options)
        return camel_case(trimmed, "messages", "fits", "dropped_turns")

    async def store(self, **options):
        return camel_case(await self._client.store_document(**options), "handle", "prompt")

    async def typed(self, address, method):
        with grpc.insecure_channel(address) as channel:
            try:
                channel.unary_unary(method)(b"")
            except grpc.RpcError as error:
                return {"error": tool_error(ToolError.from_rpc_error(error))}
        return {"error": None}


def snake_case(fields):
    return {re.sub("([A-Z])", r"_\1", name).lower(): value for name, value in fields.items()}


def camel_case(value, *names):
    return {re.sub("_(.)", lambda m: m[1].upper(), name): getattr(value, name) for name in names}


def outcome(each):
    return {
        **camel_case(each, "ok", "content", "call_id"),
        "value": each.value if each.ok else None,
        "error": tool_error(each.error),
        "repairs": [repair.kind for repair in each.repairs],
    }


def tool_error(error):
    if error is None:
        return None
    enums = camel_case(error, "code", "fault", "next_action", "execution")
    return {
        **{name: member.name for name, member in enums.items()},
        **camel_case(error, "message", "reason", "suggestions", "retries_left"),
        **camel_case(error, "fallback_reply", "fallback_json", "error_id"),
        "violations": [violation._asdict() for violation in error.violations],
        "retryAfterMs": (error.retry_after or 0) * 1000,
    }


async def obey(operations, id, op, trace_id="0", span_id="0", **fields):
    span = trace.SpanContext(int(trace_id, 16), int(span_id, 16), False, trace.TraceFlags(1))
    try:
        with trace.use_span(trace.NonRecordingSpan(span)):
            answer = await getattr(operations, op)(**fields) or {}
    except asyncio.CancelledError:
        answer = {"cancelled": True}
    except ToolError as error:
        answer = {"raised": tool_error(error)}
    except RequestRefused as error:
        answer = {"refused": error.status.value[0]}
    except Exception as error:
        answer = {"misuse": repr(error)}
    print(json.dumps({"id": id, "answer": answer}), flush=True)


async def main():
    operations, tasks = Operations(), {}
    while line := await asyncio.to_thread(sys.stdin.buffer.readline):
        order = snake_case(json.loads(line))
        if order["op"] == "cancel":
            tasks[order["target"]].cancel()
        else:
            tasks[order["id"]] = asyncio.create_task(obey(operations, **order))
            await asyncio.sleep(0)  # A task that has not begun cannot report its cancellation.


asyncio.run(main())
