"""A compiled set of .proto files, with the comments and options that descriptors leave out."""

import weakref
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

import protovalidate
from protobuf import (
    DescEnum,
    DescField,
    DescFieldValueEnum,
    DescFieldValueList,
    DescFieldValueMap,
    DescFieldValueMessage,
    DescFile,
    DescMessage,
    Registry,
    ScalarType,
    message_to_json_value,
)
from protobuf.wkt import FileDescriptorSet

from toolcar.core.codes import ErrorCode
from toolcar.core.failure import SetupError

Element = DescMessage | DescEnum | ScalarType

# Field numbers in descriptor.proto, which make up the paths of source locations.
_MESSAGES, _ENUMS, _SERVICES = 4, 5, 6
_MEMBERS, _NESTED_MESSAGES, _NESTED_ENUMS = 2, 3, 4
# A validator takes longer to learn a file, the more files it knows.
_FILES_PER_VALIDATOR = 50


class Descriptors:
    def __init__(self, serialized: bytes, paths: Mapping[str, str] | None = None) -> None:
        files = FileDescriptorSet.from_binary(serialized)
        self.serialized = serialized
        self.registry = files.to_registry()
        self.files = [file for proto in files.file if (file := self.registry.file(proto.name))]
        self._validators: dict[str, protovalidate.Validator] = {}
        for start in range(0, len(self.files), _FILES_PER_VALIDATOR):
            names = (file.name for file in self.files[start : start + _FILES_PER_VALIDATOR])
            self._validators |= dict.fromkeys(names, protovalidate.Validator(self.registry))
        weakref.finalize(self, _release, self.registry).atexit = False
        self._paths = paths or {}
        self._options: dict[tuple[Any, str], dict[str, Any]] = {}
        self._locations: dict[str, dict[int, Any]] = {}

    def validator(self, message: DescMessage) -> protovalidate.Validator:
        return self._validators[message.file.name]

    def options(self, element: Any, extension: str) -> dict[str, Any]:
        """A custom option of a descriptor, such as `buf.validate.field`, in its JSON form."""
        if (element, extension) not in self._options:
            self._options[element, extension] = self._read_options(element, extension)
        return self._options[element, extension]

    def _read_options(self, element: Any, extension: str) -> dict[str, Any]:
        options, declared = element.proto.options, self.registry.extension(extension)
        if options is None or declared is None or declared.type not in options:
            return {}
        try:
            value = message_to_json_value(
                options[declared.type], use_proto_field_name=True, registry=self.registry
            )
        except (ValueError, OverflowError) as error:
            raise SetupError(f"{self.place(element)}: correct ({extension}): {error}") from None
        assert isinstance(value, dict)
        return value

    def error_code(self, field: DescField) -> ErrorCode | None:
        return ErrorCode.__members__.get(
            self.options(field, "toolcar.v1.field").get("error_code", "")
        )

    def spell_out(self, text: str) -> bool:
        """Whether the contracts hold this very text, so that it cannot have come from a call."""
        return bool(text) and text.encode() in self.serialized

    def comment(self, element: Any) -> str:
        """The comment above or else beside an element, with its lines joined into paragraphs."""
        if (location := self._location(element)) is None:
            return ""
        lines = (location.leading_comments or location.trailing_comments).splitlines()
        text = "\n".join(
            line.strip().lstrip("/*").strip() for line in lines if "buf:lint:" not in line
        )
        return "\n\n".join(" ".join(part.split()) for part in text.strip().split("\n\n"))

    def place(self, element: Any) -> str:
        """Where an element is declared, as `file:line`."""
        name, location = _file_of(element).name, self._location(element)
        return self._paths.get(name, name) + (f":{location.span[0] + 1}" if location else "")

    def _location(self, element: Any) -> Any:
        # The library's own look-up searches the whole file each time.
        file = _file_of(element)
        if file.name not in self._locations:
            source = file.proto.source_code_info
            by_path = {tuple(at.path): at for at in (source.location if source else ())}
            self._locations[file.name] = {
                id(proto): by_path.get(path) for path, proto in _declarations(file.proto)
            }
        return self._locations[file.name].get(id(element.proto))


def _release(registry: Registry) -> None:
    """Break the cycles that the collector cannot see, or each reload would leak its contracts.

    protobuf-py gives each class a native object that refers back to its descriptor.
    """
    for descriptor in registry:
        if isinstance(descriptor, DescMessage | DescEnum) and (made := descriptor._type):
            for name in [name for name in vars(made) if name.startswith("_ext_")]:
                delattr(made, name)


@lru_cache(maxsize=8)
def descriptors_from(serialized: bytes) -> Descriptors:
    return Descriptors(serialized)


def element_of(field: DescField) -> Element:
    """The type of a field, of a list's items or of a map's values."""
    match field.value:
        case DescFieldValueList(element=element) | DescFieldValueMap(value=element):
            return element
        case DescFieldValueMessage(message=message):
            return message
        case DescFieldValueEnum(enum=enum):
            return enum
        case scalar:
            return scalar.scalar


def reachable(root: DescMessage) -> list[DescMessage]:
    """A message and all the messages below it."""
    found = {root: None}
    for message in (queue := [root]):
        for element in map(element_of, message.fields):
            if isinstance(element, DescMessage) and element not in found:
                found[element] = None
                queue.append(element)
    return list(found)


def _file_of(element: Any) -> DescFile:
    file: DescFile = element.file if hasattr(element, "file") else _file_of(element.parent)
    return file


def _declarations(file: Any) -> Iterator[tuple[tuple[int, ...], Any]]:
    def walk(path: tuple[int, ...], protos: Any) -> Iterator[tuple[tuple[int, ...], Any]]:
        for index, proto in enumerate(protos):
            yield (here := (*path, index)), proto
            for number, name in (
                *((_MEMBERS, name) for name in ("field", "value", "method")),
                (_NESTED_MESSAGES, "nested_type"),
                (_NESTED_ENUMS, "enum_type"),
            ):
                yield from walk((*here, number), getattr(proto, name, ()))

    yield from walk((_MESSAGES,), file.message_type)
    yield from walk((_ENUMS,), file.enum_type)
    yield from walk((_SERVICES,), file.service)
