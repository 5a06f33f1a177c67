"""Server reflection over the served contracts, with their comments, so grpcurl needs no files."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import grpc
from google.protobuf import descriptor_pb2, descriptor_pool
from grpc_health.v1 import health_pb2
from grpc_reflection.v1alpha import reflection, reflection_pb2

from toolcar.contracts.proto.compiler import compile_protos
from toolcar.contracts.proto.contract import ProtoContract
from toolcar.core.call import Identify
from toolcar.core.tool import Tool
from toolcar.fronts.grpc.messages import Context, open_envelope
from toolcar.pipeline.pipeline import Pipeline

# The two versions differ in name alone.
NAMES = ("grpc.reflection.v1.ServerReflection", "grpc.reflection.v1alpha.ServerReflection")

_OWN_FILES = b'syntax = "proto3"; import public "toolcar/v1/service.proto";'


class Reflection:
    def __init__(self, pipeline: Pipeline, identify: Identify | None) -> None:
        self._pipeline = pipeline
        self._identify = identify

    def handlers(self) -> dict[str, "grpc.RpcMethodHandler[Any, Any]"]:
        handler = grpc.stream_stream_rpc_method_handler(
            self._reflect,
            reflection_pb2.ServerReflectionRequest.FromString,
            reflection_pb2.ServerReflectionResponse.SerializeToString,
        )
        return {"ServerReflectionInfo": handler}

    async def _reflect(self, requests: AsyncIterator[Any], context: Context) -> AsyncIterator[Any]:
        caller = (await open_envelope(context, self._identify)).caller
        tools = tuple(tool for tool in self._pipeline.catalog.visible_to(caller) if tool.rpc)
        servicer = await asyncio.to_thread(_servicer, tools)
        async for response in servicer.ServerReflectionInfo(requests, context):
            yield response


@lru_cache(maxsize=8)
def _servicer(tools: tuple[Tool, ...]) -> Any:
    sets = {
        t.contract.descriptors.serialized for t in tools if isinstance(t.contract, ProtoContract)
    }
    files = {
        file.name: file
        for serialized in [_own_files(), *sets]
        for file in descriptor_pb2.FileDescriptorSet.FromString(serialized).file
    }
    own = [
        f"{file.package}.{service.name}"
        for file in descriptor_pb2.FileDescriptorSet.FromString(_own_files()).file
        for service in file.service
    ]
    services = {*own, *(tool.rpc.partition("/")[0] for tool in tools)}
    return reflection.aio.ReflectionServicer(services, _CommentedPool(list(files.values())))


@cache
def _own_files() -> bytes:
    files = descriptor_pb2.FileDescriptorSet.FromString(
        compile_protos({"all.proto": _OWN_FILES})[0]
    )
    del files.file[-1]
    for module in (health_pb2, reflection_pb2):
        files.file.add().ParseFromString(module.DESCRIPTOR.serialized_pb)
    return files.SerializeToString()


@dataclass
class _CommentedFile:
    name: str
    dependencies: list["_CommentedFile"]
    proto: descriptor_pb2.FileDescriptorProto

    def CopyToProto(self, target: descriptor_pb2.FileDescriptorProto) -> None:
        target.CopyFrom(self.proto)


class _CommentedPool:
    """As much of a DescriptorPool as the servicer uses. A real one forgets the comments."""

    def __init__(self, files: Sequence[descriptor_pb2.FileDescriptorProto]) -> None:
        self._pool: Any = descriptor_pool.DescriptorPool()
        self._files: dict[str, _CommentedFile] = {}
        for file in files:
            self._pool.Add(file)
            dependencies = [self._files[name] for name in file.dependency]
            self._files[file.name] = _CommentedFile(file.name, dependencies, file)

    def FindFileByName(self, name: str) -> _CommentedFile:
        return self._files[name]

    def FindFileContainingSymbol(self, symbol: str) -> _CommentedFile:
        try:
            return self._files[self._pool.FindFileContainingSymbol(symbol).name]
        except KeyError:  # A pool does not index methods and fields.
            return self._files[self._pool.FindFileContainingSymbol(symbol.rpartition(".")[0]).name]

    def __getattr__(self, name: str) -> Any:
        return getattr(self._pool, name)
