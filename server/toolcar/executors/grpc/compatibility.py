"""Finds the fields that a contract and a server declare under one number, but encode otherwise."""

from collections.abc import Iterable, Iterator

from google.protobuf.descriptor_pb2 import DescriptorProto, FileDescriptorSet
from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Field

# Protobuf reads each type of a group as any other of it.
_INTERCHANGEABLE = (
    {"int32", "int64", "uint32", "uint64", "bool", "enum"},
    {"sint32", "sint64"},
    {"fixed32", "sfixed32"},
    {"fixed64", "sfixed64"},
    {"string", "bytes"},
    {"message", "bytes"},
)


class Declared:
    """The rpcs and messages of a FileDescriptorSet. A map is a list of entries, as on the wire."""

    def __init__(self, serialized: bytes) -> None:
        self.methods: dict[str, tuple[str, str]] = {}
        self.fields: dict[str, dict[int, Field]] = {}
        for file in FileDescriptorSet.FromString(serialized).file:
            prefix = f"{file.package}." if file.package else ""
            self._add(prefix, file.message_type)
            for service in file.service:
                for method in service.method:
                    path = f"{prefix}{service.name}/{method.name}"
                    self.methods[path] = method.input_type, method.output_type

    def _add(self, prefix: str, messages: Iterable[DescriptorProto]) -> None:
        for message in messages:
            self.fields[f".{prefix}{message.name}"] = {each.number: each for each in message.field}
            self._add(f"{prefix}{message.name}.", message.nested_type)


def misfits(path: str, ours: Declared, theirs: Declared) -> Iterator[str]:
    """Of one rpc, at any depth. A number that only one side declares is none."""
    if path not in theirs.methods:
        return
    queue = list(zip(ours.methods[path], theirs.methods[path], (True, False), strict=True))
    for our_message, their_message, we_send in queue:
        for number, our in ours.fields[our_message].items():
            if (their := theirs.fields.get(their_message, {}).get(number)) is None:
                continue
            if not (_is_readable(our, their) if we_send else _is_readable(their, our)):
                yield (
                    f"{our_message[1:]} has `{_written(our)}`,"
                    f" but the upstream has `{_written(their)}`. Declare the upstream's type."
                )
            elif our.type_name in ours.fields:
                below = our.type_name, their.type_name, we_send
                queue += [below] * (below not in queue)


def _is_readable(sent: Field, read: Field) -> bool:
    if sent.label == Field.LABEL_REPEATED != read.label:
        return False
    kinds = {_kind(sent), _kind(read)}
    return len(kinds) == 1 or any(kinds <= group for group in _INTERCHANGEABLE)


def _kind(field: Field) -> str:
    return Field.Type.Name(field.type).removeprefix("TYPE_").lower()


def _written(field: Field) -> str:
    label = "repeated " * (field.label == Field.LABEL_REPEATED)
    return f"{label}{field.type_name[1:] or _kind(field)} {field.name} = {field.number}"
