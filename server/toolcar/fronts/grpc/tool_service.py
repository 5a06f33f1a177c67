"""The generic rpcs of `toolcar.v1.ToolService`."""

import os
from datetime import timedelta
from typing import Any

import grpc

from toolcar.core.call import Identify
from toolcar.core.failure import Failure
from toolcar.fronts.grpc.bursts import Bursts
from toolcar.fronts.grpc.messages import Context, apply_settings, open_envelope, write_response
from toolcar.fronts.grpc.stream import CallStream
from toolcar.pipeline.listing import list_tools
from toolcar.pipeline.pipeline import Pipeline
from toolcar.pipeline.turns import run_turn
from toolcar.providers import FormatError
from toolcar.v1 import service_pb2 as api

NAME = "toolcar.v1.ToolService"


class ToolService:
    def __init__(self, pipeline: Pipeline, bursts: Bursts, identify: Identify | None) -> None:
        self._bursts = bursts
        self._pipeline = pipeline
        self._identify = identify
        self.streams: set[CallStream] = set()
        self._draining = False

    def handlers(self) -> dict[str, "grpc.RpcMethodHandler[Any, Any]"]:
        unary: dict[str, Any] = {
            "CallTool": self._call_tool,
            "BatchCallTools": self._batch_call_tools,
            "RunTurn": self._run_turn,
            "ListTools": self._list_tools,
        }
        return {
            name: grpc.unary_unary_rpc_method_handler(
                method,
                getattr(api, f"{name}Request").FromString,
                getattr(api, f"{name}Response").SerializeToString,
            )
            for name, method in unary.items()
        } | {
            "StreamCalls": grpc.stream_stream_rpc_method_handler(
                self._stream_calls, api.StreamCallsRequest.FromString
            )
        }

    def drain(self) -> None:
        self._draining = True
        for stream in self.streams:
            stream.drain()

    async def _call_tool(self, request: api.CallToolRequest, context: Context) -> Any:
        call = (await open_envelope(context, self._identify)).read(request)
        response = api.CallToolResponse()
        write_response(response, call, await self._bursts.run(call))
        return response

    async def _batch_call_tools(self, request: api.BatchCallToolsRequest, context: Context) -> Any:
        envelope = await open_envelope(context, self._identify)
        if len(request.calls) > (limit := self._pipeline.limits.max_batch):
            reason = f"A batch holds at most {limit} calls. Split it, or raise --max-batch."
            await context.abort(grpc.StatusCode.INVALID_ARGUMENT, reason)
        calls, batch_id = [envelope.read(each) for each in request.calls], os.urandom(8).hex()
        for call in calls:
            call.batch_id = batch_id
        response = api.BatchCallToolsResponse()
        for call, outcome in zip(calls, await self._pipeline.run_all(calls), strict=True):
            write_response(response.results.add(), call, outcome)
        return response

    async def _stream_calls(self, _: object, context: Context) -> None:
        stream = CallStream(self._pipeline, context, await open_envelope(context, self._identify))
        self.streams.add(stream)
        if self._draining:
            stream.drain()
        try:
            await stream.serve()
        except grpc.aio.InternalError:
            pass  # The client left while a frame was being sent.
        finally:
            self.streams.discard(stream)

    async def _run_turn(self, request: api.RunTurnRequest, context: Context) -> Any:
        common = (await open_envelope(context, self._identify)).call("", "")
        apply_settings(common, request)
        try:
            turn = await run_turn(self._pipeline, request.format, request.response_json, common)
        except FormatError as error:
            await context.abort(grpc.StatusCode.INVALID_ARGUMENT, str(error))
        except Failure as failure:
            await context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, failure.code.name)
        response = api.RunTurnResponse(
            messages_json=turn.messages_json, run_id=turn.run_id, cut_off=turn.cut_off
        )
        for call, outcome in zip(turn.calls, turn.outcomes, strict=True):
            write_response(response.results.add(), call, outcome)
        return response

    async def _list_tools(self, request: api.ListToolsRequest, context: Context) -> Any:
        caller = (await open_envelope(context, self._identify)).caller
        try:
            tools, definitions = await list_tools(
                self._pipeline, caller, request.format, request.query, request.limit
            )
        except FormatError as error:
            await context.abort(grpc.StatusCode.INVALID_ARGUMENT, str(error))
        response = api.ListToolsResponse(definitions_json=definitions)
        for tool in tools:
            response.tools.add(
                name=tool.name,
                description=tool.description,
                timeout=timedelta(seconds=tool.settings.timeout),
                idempotency_level=tool.settings.idempotency_level,
                rpc=tool.rpc,
            )
        return response
