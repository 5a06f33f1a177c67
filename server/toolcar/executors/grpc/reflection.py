"""Asks a server for the contracts of its services."""

import asyncio
from collections.abc import Iterable
from graphlib import TopologicalSorter
from typing import Any

import grpc
from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from grpc_reflection.v1alpha import reflection_pb2

from toolcar.contracts.proto.compiler import compile_protos
from toolcar.core.failure import SetupError
from toolcar.executors.grpc.server import Server

_PATIENCE = 3.0
# The two differ in name alone, and many servers have only one.
_VERSIONS = ("v1", "v1alpha")
_PASSING = {"UNAVAILABLE", "DEADLINE_EXCEEDED", "CANCELLED", "RESOURCE_EXHAUSTED"}
_REMEDY = "put the service's .proto file in the tool folder"


async def reflect(server: Server, services: Iterable[str]) -> bytes | None:
    """A FileDescriptorSet, or None if the server is not there now. Raises SetupError."""
    try:
        async with asyncio.timeout(_PATIENCE):
            return await _reflect(server, sorted(services)) if await server.connect() else None
    except TimeoutError:
        return None


async def _reflect(server: Server, services: list[str]) -> bytes | None:
    for version in _VERSIONS:
        try:
            return await _Inquiry(server, version).files_of(services)
        except grpc.aio.AioRpcError as error:
            if (status := error.code().name) in _PASSING:
                return None
            if status != "UNIMPLEMENTED":
                raise SetupError(
                    f"the server's reflection answers {status}. Check `metadata`, or {_REMEDY}."
                ) from None
    raise SetupError(f"the server has no reflection. Turn it on, or {_REMEDY}.")


class _Inquiry:
    def __init__(self, server: Server, version: str) -> None:
        self._metadata = server.metadata
        # On the wire this is a stream of one question. A separate write could race with an
        # early UNIMPLEMENTED, which grpc.aio then reports as INTERNAL.
        self._method = server.channel.unary_stream(
            f"/grpc.reflection.{version}.ServerReflection/ServerReflectionInfo",
            reflection_pb2.ServerReflectionRequest.SerializeToString,
            reflection_pb2.ServerReflectionResponse.FromString,
        )
        self._files: dict[str, FileDescriptorProto] = {}

    async def files_of(self, services: list[str]) -> bytes:
        for service in services:
            if not await self._fetch(file_containing_symbol=service):
                listing = (await self._ask(list_services="*")).list_services_response.service
                names = ", ".join(sorted(each.name for each in listing))
                raise SetupError(f"the server has no service `{service}`. It has: {names}.")
        while missing := self._imports() - self._files.keys():
            name = min(missing)
            await self._fetch(file_by_filename=name)
            if name not in self._files:
                await self._supply(name)
        order = TopologicalSorter({n: f.dependency for n, f in sorted(self._files.items())})
        files = FileDescriptorSet(file=[self._files[name] for name in order.static_order()])
        return files.SerializeToString(deterministic=True)

    def _imports(self) -> set[str]:
        return {name for file in self._files.values() for name in file.dependency}

    async def _fetch(self, **question: str) -> bool:
        found = (await self._ask(**question)).file_descriptor_response.file_descriptor_proto
        self._add(map(FileDescriptorProto.FromString, found))
        return bool(found)

    async def _supply(self, name: str) -> None:
        """A server need not link the files that only declare options. toolcar may have them."""
        source = b'syntax = "proto3"; import public "%s";' % name.encode()
        try:
            serialized, _ = await asyncio.to_thread(compile_protos, {"all.proto": source})
        except SetupError:
            raise SetupError(f"the server's reflection lacks {name}, so {_REMEDY}.") from None
        self._add(FileDescriptorSet.FromString(serialized).file[:-1])

    def _add(self, files: Iterable[FileDescriptorProto]) -> None:
        for file in files:
            self._files.setdefault(file.name, file)

    async def _ask(self, **question: str) -> Any:
        request = reflection_pb2.ServerReflectionRequest(**question)
        answers = [each async for each in self._method(request, metadata=self._metadata)]
        return answers[0] if answers else reflection_pb2.ServerReflectionResponse()
