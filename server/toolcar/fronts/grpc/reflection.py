"""Server reflection over the served contracts, with their comments, so grpcurl needs no files."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from functools import lru_cache
from typing import Any

import grpc
from google.protobuf.descriptor_pb2 import (
    DescriptorProto,
    EnumDescriptorProto,
    FieldDescriptorProto,
    ServiceDescriptorProto,
)
from grpc_reflection.v1alpha import reflection_pb2

from toolcar.contracts.proto.contract import ProtoContract
from toolcar.core.call import Caller, Identify
from toolcar.fronts.grpc.messages import Context, open_envelope
from toolcar.fronts.grpc.reflected_files import Files, declarations, imports_of
from toolcar.fronts.grpc.reflected_view import visible_files
from toolcar.pipeline.pipeline import Pipeline

# The two versions differ in name alone.
NAMES = ("grpc.reflection.v1.ServerReflection", "grpc.reflection.v1alpha.ServerReflection")


class Reflection:
    def __init__(self, pipeline: Pipeline, identify: Identify | None) -> None:
        self._pipeline = pipeline
        self._identify = identify
        # However many ask, one thread at most competes with the calls.
        self._building = asyncio.Lock()

    def handlers(self) -> dict[str, "grpc.RpcMethodHandler[Any, Any]"]:
        handler = grpc.stream_stream_rpc_method_handler(
            self._reflect,
            reflection_pb2.ServerReflectionRequest.FromString,
            reflection_pb2.ServerReflectionResponse.SerializeToString,
        )
        return {"ServerReflectionInfo": handler}

    async def _reflect(self, requests: AsyncIterator[Any], context: Context) -> AsyncIterator[Any]:
        async for request in requests:
            # Each time, because a stream can outlive both its token and the tools.
            caller = (await open_envelope(context, self._identify)).caller
            yield (await self._index_for(caller)).answer(request)

    async def _index_for(self, caller: Caller) -> "_Index":
        catalog = self._pipeline.catalog
        # Also the sets of tools that it may not use, whose files may be shared with those it may.
        sets = {
            tool.contract.descriptors.serialized: None
            for tool in catalog.rpcs.values()
            if isinstance(tool.contract, ProtoContract)
        }
        rpcs = frozenset(rpc for rpc, tool in catalog.rpcs.items() if caller.may_use(tool))
        async with self._building:
            return await asyncio.to_thread(_index, tuple(sets), rpcs)


@lru_cache(maxsize=16)
def _index(descriptor_sets: tuple[bytes, ...], rpcs: frozenset[str]) -> "_Index":
    return _Index(visible_files(descriptor_sets, rpcs))


class _Index:
    """Stands in for grpcio's servicer, whose pool forgets comments and refuses repeated names."""

    def __init__(self, files: Files) -> None:
        self._files = files
        self._serialized = {name: file.SerializeToString() for name, file in files.items()}
        self._services: set[str] = set()
        self._symbols: dict[str, str] = {}
        self._extensions: dict[str, dict[int, str]] = {}
        for file in files.values():
            for name, _, proto in declarations(file, file.package):
                for symbol in (name, *_members(name, proto)):
                    self._symbols.setdefault(symbol, file.name)
                if isinstance(proto, ServiceDescriptorProto):
                    self._services.add(name)
                elif isinstance(proto, DescriptorProto):
                    self._extensions.setdefault(name, {})
                elif isinstance(proto, FieldDescriptorProto):
                    self._extensions.setdefault(proto.extendee[1:], {})[proto.number] = file.name

    def answer(self, request: Any) -> Any:
        response = reflection_pb2.ServerReflectionResponse(original_request=request)
        try:
            self._fill(response, request)
        except KeyError:
            _refuse(response, grpc.StatusCode.NOT_FOUND)
        return response

    def _fill(self, response: Any, request: Any) -> None:
        match request.WhichOneof("message_request"):
            case "list_services":
                for service in sorted(self._services):
                    response.list_services_response.service.add(name=service)
            case "file_by_filename":
                self._add_file(response, request.file_by_filename)
            case "file_containing_symbol":
                self._add_file(response, self._symbols[request.file_containing_symbol])
            case "file_containing_extension":
                wanted = request.file_containing_extension
                known = self._extensions[wanted.containing_type]
                self._add_file(response, known[wanted.extension_number])
            case "all_extension_numbers_of_type":
                numbers = sorted(self._extensions[request.all_extension_numbers_of_type])
                answer = response.all_extension_numbers_response
                answer.base_type_name = request.all_extension_numbers_of_type
                answer.extension_number[:] = numbers
            case _:
                _refuse(response, grpc.StatusCode.INVALID_ARGUMENT)

    def _add_file(self, response: Any, name: str) -> None:
        files = [self._serialized[each] for each in imports_of(self._files, name)]
        response.file_descriptor_response.file_descriptor_proto[:] = files


def _members(name: str, proto: Any) -> Iterable[str]:
    if isinstance(proto, DescriptorProto):
        return [f"{name}.{each.name}" for kind in (proto.field, proto.oneof_decl) for each in kind]
    if isinstance(proto, EnumDescriptorProto):
        # Protobuf names a value beside its enum, and some clients within it.
        scopes = name.removesuffix(proto.name), f"{name}."
        return [scope + value.name for scope in scopes for value in proto.value]
    return ()


def _refuse(response: Any, status: grpc.StatusCode) -> None:
    response.error_response.error_code, response.error_response.error_message = status.value
