"""Finds what a signature says beside its types: `Annotated` notes and defaults, at any depth.

Pydantic's classes are known by their attributes, so that an rpc's worker need not import it.
"""

import builtins
import inspect
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from inspect import Parameter
from types import UnionType
from typing import Annotated, Any, ForwardRef, Literal, NamedTuple, Union, get_args, get_origin

from toolcar.api import FromContext
from toolcar.worker.bindings.binding import definition_of, field_name, parameters_of

_SOURCE_IN_TEXT = re.compile(r"""FromContext\(\s*(?:source\s*=\s*)?["'](.*?)["']""")


# To a value, as the steps through a JSON Schema.
Path = tuple[str, ...]


class Note(NamedTuple):
    path: Path
    value: Any
    is_default: bool = False


def parameter_notes(function: Callable[..., Any]) -> list[Note]:
    scope = getattr(definition_of(function), "__globals__", {})
    notes: list[Note] = []
    for name, parameter in parameters_of(function).items():
        path = "properties", field_name(name)
        notes += _of_field(parameter.annotation, parameter.default, path, scope, [])
    return notes


def model_notes(model: type) -> list[Note]:
    return list(_of_hint(model, (), {}, []))


def _of_field(hint: Any, default: Any, path: Path, scope: Any, seen: list[Any]) -> Iterator[Note]:
    yield from _of_hint(hint, path, scope, seen)
    if _is_field_info(default):
        yield from _of_note(default, path)
    elif default is not Parameter.empty:
        yield Note(path, default, is_default=True)


def _of_note(note: Any, path: Path) -> Iterator[Note]:
    if not _is_field_info(note):
        yield Note(path, note)
        return
    yield from (Note(path, each) for each in note.metadata)
    if not note.is_required():
        yield Note(path, note.default_factory or note.default, is_default=True)


def _of_hint(hint: Any, path: Path, scope: Any, seen: list[Any]) -> Iterator[Note]:
    """Types may contain each other, so `seen` holds each class so far and the aliases above."""
    if isinstance(hint, ForwardRef):
        hint = hint.__forward_arg__
    if hint in seen:
        return
    origin, arguments = get_origin(hint), get_args(hint)
    if isinstance(hint, str) or type(hint).__name__ == "TypeAliasType":
        meant = _evaluated(hint, scope) if isinstance(hint, str) else _lazy(hint, "__value__")
        seen.append(hint)
        yield from _of_hint(meant, path, scope, seen)
        seen.remove(hint)
    elif isinstance(hint, FromContext) or origin is Literal:
        yield Note(path, hint)
    elif origin is Annotated:
        yield from _of_hint(arguments[0], path, scope, seen)
        yield from (each for note in arguments[1:] for each in _of_note(note, path))
    elif origin:
        for step, argument in zip(_steps(origin, len(arguments)), arguments, strict=True):
            # In `Literal["a"] | str` the choices are only suggestions.
            if step or str not in arguments or get_origin(argument) is not Literal:
                yield from _of_hint(argument, path + step, scope, seen)
    elif inspect.isclass(hint) and hint.__module__ != "builtins":
        seen.append(hint)
        scope = getattr(sys.modules.get(hint.__module__), "__dict__", {})
        for name, (field, default) in _fields(hint).items():
            yield from _of_field(field, default, (*path, "properties", name), scope, seen)


def _steps(origin: Any, count: int) -> list[Path]:
    """From a generic type to each of its arguments."""
    if origin in (Union, UnionType) or not inspect.isclass(origin):  # such as NotRequired
        return [()] * count
    if issubclass(origin, Mapping) and count == 2:
        return [("propertyNames",), ("additionalProperties",)]
    return [("items",)] * count


def _fields(record: Any) -> dict[str, tuple[Any, Any]]:
    """The hints and defaults of a model, a dataclass or a TypedDict."""
    if hasattr(record, "model_validate"):
        return {name: (field.annotation, field) for name, field in record.model_fields.items()}
    if hasattr(record, "__dataclass_fields__"):
        return {name: (f.type, f.default) for name, f in record.__dataclass_fields__.items()}
    hints = hasattr(record, "__total__") and _lazy(record, "__annotations__")
    return {name: (hint, Parameter.empty) for name, hint in (hints or {}).items()}


def _is_field_info(value: Any) -> bool:
    return hasattr(type(value), "from_annotated_attribute")


def _lazy(owner: Any, attribute: str) -> Any:
    """One that Python evaluates at first use."""
    try:
        return getattr(owner, attribute)
    except NameError:
        return None


def _evaluated(text: str, scope: dict[str, Any]) -> Any:
    """A hint may name what only a type checker imports, and must not hide a note for that."""
    try:
        return eval(text, {}, _Lenient(scope))
    except Exception:
        source = _SOURCE_IN_TEXT.search(text)
        return source and FromContext(source[1])


class _Lenient(dict[str, Any]):
    def __init__(self, scope: Mapping[str, Any]) -> None:
        self._scope = scope

    def __missing__(self, name: str) -> Any:
        return self._scope.get(name, getattr(builtins, name, object))
