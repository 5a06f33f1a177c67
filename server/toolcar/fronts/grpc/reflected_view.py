"""Cuts the contracts down to what one caller may know: its rpcs, and the types that they use."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

from google.protobuf.descriptor_pb2 import (
    DescriptorProto,
    FieldDescriptorProto,
    FileDescriptorProto,
    MethodDescriptorProto,
    ServiceDescriptorProto,
)

from toolcar.fronts.grpc.reflected_files import (
    Files,
    declarations,
    imports_of,
    is_common,
    member_lists,
    merge,
    own_files,
)

Path = tuple[int, ...]


class _Declared(NamedTuple):
    file: str
    path: Path


def visible_files(descriptor_sets: Iterable[bytes], rpcs: Collection[str]) -> Files:
    """What may be told to a caller of these rpcs, each written as `package.Service/Method`."""
    files = dict(own_files())
    sets = [merge(files, serialized) for serialized in descriptor_sets]
    private = {name: file for name, file in files.items() if not is_common(file)}
    methods = {rpc.replace("/", ".") for rpc in rpcs}
    protos: dict[_Declared, Any] = {}
    by_name: defaultdict[str, list[_Declared]] = defaultdict(list)
    roots, guarded = set(), set()
    for file in private.values():
        for name, path, proto in declarations(file, file.package):
            protos[declared := _Declared(file.name, path)] = proto
            by_name[f".{name}"].append(declared)
            if isinstance(proto, MethodDescriptorProto):
                roots.add(declared) if name in methods else guarded.add(file.name)
    # A set that hides nothing is shown whole, with the types that only an `Any` carries.
    whole = private.keys() - {name for names in sets if guarded & {*names} for name in names}
    roots |= {declared for declared in protos if declared.file in whole}
    uses = _uses(files, protos, by_name, roots)

    needs: defaultdict[str, set[str]] = defaultdict(set)
    paths: defaultdict[str, set[Path]] = defaultdict(set)
    for declared, used in uses.items():
        paths[declared.file].add(declared.path)
        needs[declared.file] |= {other.file for other in used} - {declared.file}
    for name in paths:
        common = [other for other in imports_of(files, name) if other not in private]
        _cut(private[name], paths[name], with_remarks=name in whole)
        private[name].dependency[:] = sorted({*needs[name], *common})
    shown = {other for name in [*own_files(), *paths] for other in imports_of(files, name)}
    return {name: file for name, file in files.items() if name in shown}


def _uses(
    files: Files,
    protos: dict[_Declared, Any],
    by_name: dict[str, list[_Declared]],
    roots: set[_Declared],
) -> dict[_Declared, list[_Declared]]:
    """The roots and all that they lead to, each with the types that it names."""
    scope = cache(lambda name: set(imports_of(files, name)))

    def look_up(name: str, file: str) -> list[_Declared]:
        # Two upstreams may each have a type of one name.
        return [found for found in by_name.get(name, ()) if found.file in scope(file)]

    extensions = defaultdict(list)
    for declared, proto in protos.items():
        if isinstance(proto, FieldDescriptorProto):
            for extended in look_up(proto.extendee, declared.file):
                extensions[extended].append(declared)
    uses: dict[_Declared, list[_Declared]] = {}
    for declared in (queue := list(roots)):
        if declared not in uses:
            names = _type_names(protos[declared])
            uses[declared] = [found for name in names for found in look_up(name, declared.file)]
            queue += [*uses[declared], *extensions[declared]]
    return uses


def _type_names(proto: Any) -> list[str]:
    match proto:
        case MethodDescriptorProto():
            return [proto.input_type, proto.output_type]
        case DescriptorProto():
            return [field.type_name for field in proto.field]
        case FieldDescriptorProto():
            return [proto.type_name, proto.extendee]
    return []


def _cut(file: FileDescriptorProto, kept: set[Path], *, with_remarks: bool) -> None:
    """Leave only these declarations, their comments, and the bare names of what holds them."""
    holders = {path[:end] for path in kept for end in range(2, len(path), 2)} - kept
    declared = {path for _, path, _ in declarations(file, "")}
    # Where each declaration whose comments stay has moved to.
    moved = dict(_prune(file, (), (), kept, holders))
    locations = []
    for location in file.source_code_info.location:
        path = tuple(location.path)
        ends = range(len(path), 0, -1)
        owner = next((path[:end] for end in ends if path[:end] in declared), None)
        if owner in moved:
            location.path[: len(owner)] = moved[owner]
            if not with_remarks:  # A remark above a group may speak of all in it.
                location.ClearField("leading_detached_comments")
            locations.append(location)
    file.source_code_info.CopyFrom(type(file.source_code_info)(location=locations))
    for imports in ("public_dependency", "weak_dependency", "option_dependency"):
        file.ClearField(imports)


def _prune(
    parent: Any, old: Path, new: Path, kept: set[Path], holders: set[Path]
) -> Iterator[tuple[Path, Path]]:
    for number, members in member_lists(parent):
        position = 0
        for index in range(len(members)):
            was, now, member = (*old, number, index), (*new, number, position), members[position]
            if was not in kept and was not in holders:
                del members[position]
                continue
            position += 1
            size = member.ByteSize()
            yield from _prune(member, was, now, kept, holders)
            # A service's comment may speak of any of its methods.
            intact = isinstance(member, ServiceDescriptorProto) and member.ByteSize() == size
            if was in kept or intact:
                yield was, now
            else:
                _hollow(member)


def _hollow(holder: Any) -> None:
    for field, _ in holder.ListFields():
        if field.name not in ("name", "nested_type", "enum_type", "extension", "method"):
            holder.ClearField(field.name)
