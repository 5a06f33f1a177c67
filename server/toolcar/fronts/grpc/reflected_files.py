"""Gathers the files that reflection describes: toolcar's own, and those of every contract."""

import re
from collections.abc import Iterator
from functools import cache
from importlib import resources
from typing import Any

from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from grpc_health.v1 import health_pb2
from grpc_reflection.v1alpha import reflection_pb2

from toolcar.contracts.proto.compiler import compile_protos

Files = dict[str, FileDescriptorProto]

_LIBRARY = re.compile(r"google/(protobuf|api|rpc|type)/|buf/validate/")
_MEMBERS = ("message_type", "nested_type", "enum_type", "service", "method", "extension")


@cache
def own_files() -> Files:
    api = resources.files("toolcar").joinpath("protos/toolcar/v1")
    names = sorted(path.name for path in api.iterdir() if path.name.endswith(".proto"))
    imports = "".join(f'import public "toolcar/v1/{name}";' for name in names)
    compiled, _ = compile_protos({"all.proto": f'syntax = "proto3"; {imports}'.encode()})
    files = [
        *FileDescriptorSet.FromString(compiled).file[:-1],
        FileDescriptorProto.FromString(health_pb2.DESCRIPTOR.serialized_pb),
        alpha := FileDescriptorProto.FromString(reflection_pb2.DESCRIPTOR.serialized_pb),
        _as_v1(alpha),
    ]
    return {file.name: file for file in files}


def is_common(file: FileDescriptorProto) -> bool:
    """Whether a file is published for all to import, so that it tells nothing of any tool."""
    return file.name in own_files() or (bool(_LIBRARY.match(file.name)) and not file.service)


def merge(files: Files, serialized: bytes) -> list[str]:
    """Add a descriptor set, and return its files' names. One whose name is taken gets another."""
    incoming = {file.name: file for file in FileDescriptorSet.FromString(serialized).file}

    @cache
    def add(name: str) -> str:
        file = incoming[name]
        file.dependency[:] = [add(each) if each in incoming else each for each in file.dependency]
        while not _same(files.setdefault(file.name, file), file):
            file.name = f"_/{file.name}"
        return file.name

    return [add(name) for name in incoming]


def imports_of(files: Files, name: str) -> list[str]:
    """A file's name, then those of all that it imports, however indirectly."""
    found = {name: None}
    for each in (queue := [name]):
        new = [other for other in files[each].dependency if other in files and other not in found]
        found.update(dict.fromkeys(new))
        queue += new
    return list(found)


def declarations(
    parent: Any, name: str, path: tuple[int, ...] = ()
) -> Iterator[tuple[str, tuple[int, ...], Any]]:
    """The messages, enums, services, methods and extensions below a file, which goes by its
    package: each with its full name, and its path as in `SourceCodeInfo`."""
    for number, members in member_lists(parent):
        for index, member in enumerate(members):
            full_name, here = f"{name}.{member.name}".lstrip("."), (*path, number, index)
            yield full_name, here, member
            yield from declarations(member, full_name, here)


def member_lists(parent: Any) -> list[tuple[int, Any]]:
    fields = parent.DESCRIPTOR.fields_by_name
    return [(fields[kind].number, getattr(parent, kind)) for kind in _MEMBERS if kind in fields]


def _same(one: FileDescriptorProto, other: FileDescriptorProto) -> bool:
    if one is other or (is_common(one) and is_common(other)):
        return True
    bare = [FileDescriptorProto.FromString(file.SerializeToString()) for file in (one, other)]
    for file in bare:
        file.ClearField("source_code_info")
    return bare[0] == bare[1]


def _as_v1(alpha: FileDescriptorProto) -> FileDescriptorProto:
    """The two versions of reflection differ in name alone, and grpcio ships only the older."""
    file = FileDescriptorProto.FromString(alpha.SerializeToString())
    file.name, file.package = "grpc/reflection/v1/reflection.proto", "grpc.reflection.v1"
    file.ClearField("options")
    fields = [field for message in file.message_type for field in message.field if field.type_name]
    for field in fields:
        field.type_name = field.type_name.replace(alpha.package, file.package)
    for method in file.service[0].method:
        method.input_type = method.input_type.replace(alpha.package, file.package)
        method.output_type = method.output_type.replace(alpha.package, file.package)
    return file
