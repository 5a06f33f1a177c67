"""What an executor needs to know of one operation. All of it can be pickled."""

import re
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

Encoding = Literal["json", "form", "multipart", "text", "binary"]

PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
# The key under which a result says that the reply reported an error too.
WITHHELD_ERROR = "withheld_error"


class Style(NamedTuple):
    # One of OpenAPI's styles, or "json" or "file".
    name: str = "form"
    explode: bool = True
    allow_reserved: bool = False

    @classmethod
    def of(cls, node: Mapping[str, Any], default: str) -> "Style":
        """As a parameter, or the `encoding` of a form's field, gives it."""
        name = node.get("style", default)
        return cls(name, node.get("explode", name == "form"), node.get("allowReserved") is True)


class Parameter(NamedTuple):
    argument: str
    name: str
    location: str
    style: Style


class Body(NamedTuple):
    media_type: str
    encoding: Encoding
    # The argument that is the body. If None, each of `fields` is an argument of its own.
    argument: str | None
    fields: tuple[str, ...]
    # For the fields of a form that have one.
    styles: Mapping[str, Style]


class Routes(NamedTuple):
    # The path of `base_url`.
    base: str
    # All of the spec's, tools or not.
    paths: tuple[str, ...]


class RequestPlan(NamedTuple):
    method: str
    path: str
    parameters: tuple[Parameter, ...]
    body: Body | None
    # Arguments that the configuration gives.
    fixed: Mapping[str, Any]
    # Keys that the members of an object may not take in the query or a cookie, in lower case.
    reserved: frozenset[str]
    # The path's arguments whose slashes need no check.
    with_slashes: frozenset[str]
    routes: Routes


class ReplyPlan(NamedTuple):
    accept: str
    # The JSON Schema of what may pass, or None if nothing is declared.
    allowlist: Any
    # The types that the whole of a JSON reply may have. If empty, any.
    kinds: tuple[type, ...]
    # The media types whose text is itself the result.
    text_types: frozenset[str]
    # The spec requires a field that may pass, so a record with none is something else.
    needs_a_field: bool = False


def bare_type(media_type: str) -> str:
    return media_type.partition(";")[0].strip().lower()


def is_json(media_type: str) -> bool:
    return bare_type(media_type).endswith(("/json", "+json", "*/*", "application/*"))
