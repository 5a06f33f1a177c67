"""Finds what a handler's signature asks for in vain, where something else is the contract."""

import inspect
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal, get_args, get_origin

from toolcar.api import FromContext
from toolcar.core.failure import SetupError
from toolcar.core.schema import FROM_CONTEXT, ONEOFS, ZERO, Schema
from toolcar.worker.bindings.notes import Note

PROTO_REMEDY = 'In the .proto, give the field `[(toolcar.v1.field).from_context = "{}"]`.'
SCHEMA_REMEDY = f'In `input_schema`, give the property `"{FROM_CONTEXT}": "{{}}"`.'

# The attributes by which Pydantic's notes, and those of annotated-types, refuse or change a value.
_RULES = (
    *("gt", "ge", "lt", "le", "multiple_of", "max_digits", "decimal_places"),
    *("min_length", "max_length", "pattern", "strip_whitespace", "to_lower", "to_upper"),
)


def check_context(notes: Iterable[Note], schema: Schema, remedy: str, *, fills_unset: bool) -> None:
    """Refuse a FromContext unless the contract hides its field too, or the model would set it.

    Without `fills_unset`, a field that has no value gets its Python default.
    """
    for note in notes:
        if (source := _source(note)) is None:
            continue
        _, name, *below = note.path
        field = schema.get("properties", {}).get(name)
        if below or not isinstance(field, dict) or field.get(FROM_CONTEXT) != source:
            first = "Make it a top-level field of the contract. " * (bool(below) or field is None)
            raise SetupError(
                f"FromContext on `{_dotted(note)}` hides nothing, since type hints are not this"
                f" tool's contract. {first}{remedy.format(source)}"
            )
        if not fills_unset and name not in schema.get("required", ()):
            check_context_defaults([note])


def check_context_defaults(notes: Iterable[Note]) -> None:
    for note in notes:
        if note.is_default and (source := _source(note)) is not None:
            raise SetupError(
                f"FromContext does not work as the default of `{_dotted(note)}`."
                f' Write `{note.path[-1]}: Annotated[TYPE, FromContext("{source}")]`.'
            )


def check_overridden_defaults(notes: Iterable[Note], request: Schema) -> None:
    """An rpc's handler is given every field, so None would take the place of such a default."""
    for note in notes:
        # None does as well as False.
        if not note.is_default or note.value is None or note.value is False or _source(note):
            continue
        _, name, *below = note.path
        field = request.get("properties", {}).get(name)
        if below or field is None or name in request.get("required", ()):
            continue
        if ZERO not in field and "default" not in field:
            in_oneof = any(name in group for group in request.get(ONEOFS, ()))
            other = "" if in_oneof else ", or set `(toolcar.v1.field).default_json` on the field"
            raise SetupError(
                f"the default of `{name}` would never apply, since a field that is not set arrives"
                f" as None. Make the default None{other}."
            )


def hinted_rules(function: Callable[..., Any], notes: Iterable[Note]) -> list[tuple[Any, ...]]:
    """Each constraint as (path, rule, number or None), for the front to look up in the contract."""
    if _validates(inspect.unwrap(function, stop=_validates)):
        return []
    return [
        (note.path, rule, value if type(value) in (int, float) else None)
        for note in notes
        if not note.is_default
        for rule, value in _rules(note.value)
    ]


def _validates(function: Any) -> bool:
    """Pydantic's `validate_call` enforces the hints itself."""
    return hasattr(function, "raw_function")


def _rules(note: Any) -> Iterator[tuple[str, Any]]:
    if get_origin(note) is Literal and all(type(each) is str for each in get_args(note)):
        yield "Literal", None
    elif type(note).__module__.startswith(("pydantic", "annotated_types")):
        for rule in _RULES:
            if (value := getattr(note, rule, None)) is not None and value is not False:
                yield rule, value
        if (name := type(note).__name__).endswith(("Validator", "Predicate")):
            yield name, None


def _source(note: Note) -> str | None:
    if note.value is FromContext:
        return "context.KEY"
    return note.value.source if isinstance(note.value, FromContext) else None


def _dotted(note: Note) -> str:
    return ".".join(b for a, b in zip(note.path, note.path[1:], strict=False) if a == "properties")
