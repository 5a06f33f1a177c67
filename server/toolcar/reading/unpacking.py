"""Takes the arguments out of whatever a model packed them in: a string, or a wrapper key."""

from typing import Any

from toolcar.reading.conversions import decode
from toolcar.reading.lenient import CUT_OFF
from toolcar.reading.names import fold
from toolcar.reading.shape import Shape
from toolcar.reading.strict import refuse
from toolcar.reading.syntax import Parser

_WRAPPERS = {"arguments", "args", "parameters", "params", "properties", "input", "kwargs"}
_WRAPPERS |= {"toolinput", "toolarguments", "toolargs", "actioninput", "request", "payload"}


def unpack(parser: Parser, root: Shape, text: str) -> tuple[Any, list[str]]:
    """Parse the text of arguments that should be an object. Also return the kinds of repair."""
    if not text.strip():
        # White space may be the start of a call, whose arguments would silently be lost.
        if text and root.fields and root.validator.is_valid({}):
            refuse(CUT_OFF)
        return {}, ["empty_arguments"]
    value, kinds = parser.parse(text)
    if root.validator.is_valid(value):
        return value, kinds
    if value is None:
        return {}, [*kinds, "empty_arguments"]
    value, decoding = _decoded(parser, value)
    kinds += decoding
    while key := _wrapper_key(root, value):
        inner, decoding = _decoded(parser, value[key])
        if not isinstance(inner, dict):
            break
        value = inner
        kinds += ["wrapper_key", *decoding]
    return value, kinds


def _decoded(parser: Parser, value: Any) -> tuple[Any, list[str]]:
    return (decode(parser, value) if isinstance(value, str) else None) or (value, [])


def _wrapper_key(root: Shape, value: Any) -> str | None:
    if not isinstance(value, dict) or root.validator.is_valid(value):
        return None
    key: str
    if value.keys() == {"type", "properties"} and value["type"] == "object":
        key = "properties"  # Small models copy the schema's frame and fill it in.
    elif len(value) == 1:
        (key,) = value
    else:
        return None
    is_own = any(_has_place_for(shape, name) for shape in (root, *root.branches) for name in value)
    return key if fold(key) in _WRAPPERS and not is_own else None


def _has_place_for(shape: Shape, key: str) -> bool:
    member = shape.member(shape.field_names.respell(key) or key)
    return shape.hides(key) or bool(member.parts and member.types)
