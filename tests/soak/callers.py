"""Callers, well and badly behaved. They use bare gRPC, since a client would hide a second answer.

gRPC errors are faults, so they are left to end the soak.
"""

import asyncio
import contextlib
import itertools
import math
import time

import grpc

from soak.relay import relay
from toolcar.v1 import service_pb2 as api

_PATIENCE_SECONDS = 20


def rpc(kind, name):
    request, response = getattr(api, f"{name}Request"), getattr(api, f"{name}Response")
    return kind(f"/toolcar.v1.ToolService/{name}", request.SerializeToString, response.FromString)


def frame(requests, first_id=0):
    calls = [{"id": id, "request": each} for id, each in enumerate(requests, first_id)]
    return api.StreamCallsRequest(calls=calls)


class Callers:
    def __init__(self, address, channel, books):
        self._address, self._books, self._random = address, books, books.random
        self._call = rpc(channel.unary_unary, "CallTool")
        self._batch = rpc(channel.unary_unary, "BatchCallTools")
        self._stream = rpc(channel.stream_stream, "StreamCalls")
        # Of the healthy tool. A call that failed took for ever.
        self.latencies = []

    def all(self):
        """The callers that come again and again, with the seconds that they rest."""
        return {
            self.healthy: 0.005,
            self.streaming: 0.05,
            self.batching: 0.1,
            self.repeating: 0.02,
            self.impatient: 0.1,
            self.vanishing: 0.5,
        }

    async def healthy(self):
        began = time.monotonic()
        ok = await self._ask(self._books.request("healthy")) == "OK"
        self.latencies.append(time.monotonic() - began if ok else math.inf)

    async def streaming(self):
        """Sends a few frames, cancels some of their calls, and counts the answers."""
        stream, unanswered = self._stream(timeout=_PATIENCE_SECONDS), {}
        for _ in range(8):
            requests = [self._books.payment() for _ in range(self._random.randint(1, 12))]
            sent = frame(requests, len(unanswered))
            unanswered |= {call.id: call.request for call in sent.calls}
            sent.cancel.append(self._random.choice(list(unanswered)))
            await stream.write(sent)
            await asyncio.sleep(0.02)
        await stream.done_writing()
        async for answers in stream:
            for result in answers.results:
                if result.id in unanswered:
                    self._books.note(unanswered.pop(result.id), result.response)
                else:
                    self._books.faults.append("a call got a second answer")
        self._books.faults += [f"{each.call_id} got no answer" for each in unanswered.values()]

    async def batching(self):
        batch = api.BatchCallToolsRequest(calls=[self._books.payment() for _ in range(16)])
        answer = await self._batch(batch, timeout=_PATIENCE_SECONDS)
        for request, response in zip(batch.calls, answer.results, strict=True):
            self._books.note(request, response)

    async def repeating(self):
        """Sends one payment four times, three of them at once."""
        request = self._books.payment()
        request.idempotency_key = request.call_id
        await asyncio.gather(*(self._ask(request) for _ in range(3)))
        await self._ask(request)

    async def impatient(self):
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(self._random.uniform(0, 0.03)):
                await self._ask(self._books.payment("slow"))

    async def vanishing(self):
        """Its connection ends without a word of gRPC, while its calls run."""
        async with relay(self._address) as (address, cut), _own_stream(address) as stream:
            await stream.write(frame([self._books.payment() for _ in range(8)]))
            await asyncio.sleep(self._random.uniform(0, 0.05))
            cut()

    async def deaf(self, seconds):
        """Asks for large results for as long as it is let, and reads none."""
        with contextlib.suppress(TimeoutError):
            async with _own_stream(self._address) as stream, asyncio.timeout(seconds):
                for first_id in itertools.count(0, 8):
                    requests = [self._books.request("bulky") for _ in range(8)]
                    await stream.write(frame(requests, first_id))
                    await asyncio.sleep(0.02)

    async def unlucky(self):
        """Leaves it not to chance that a payment hangs, crashes and succeeds."""
        for how, ending in (
            ("hang", "DEADLINE_EXCEEDED"),
            ("crash", "WORKER_CRASHED"),
            ("quick", "OK"),
        ):
            async with asyncio.timeout(3 * _PATIENCE_SECONDS):
                while await self._ask(self._books.payment(how)) != ending:
                    await asyncio.sleep(0.05)

    async def _ask(self, request):
        return self._books.note(request, await self._call(request, timeout=_PATIENCE_SECONDS))


@contextlib.asynccontextmanager
async def _own_stream(address):
    """A stream on a connection of its own, which is dropped at the end."""
    options = [("grpc.use_local_subchannel_pool", 1)]
    async with grpc.aio.insecure_channel(address, options) as channel:
        yield rpc(channel.stream_stream, "StreamCalls")()
