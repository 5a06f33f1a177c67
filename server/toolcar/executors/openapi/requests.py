"""Turns a call's valid arguments into the parts of an HTTP request. It is pure."""

import base64
import contextlib
import os
from collections.abc import Iterable, Iterator, Set
from functools import cache
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

import jiter

from toolcar.contracts.openapi.plans import PLACEHOLDER, Body, RequestPlan, Style
from toolcar.core.codes import ErrorCode
from toolcar.core.failure import Failure, Violation
from toolcar.executors.openapi import styles
from toolcar.executors.openapi.detours import ESCAPED_SLASH, is_a_detour
from toolcar.executors.openapi.styles import Unwritable
from toolcar.shaping.json_text import parse_unrounded

_SAFE_IN_PATH = "/%:@!$&'()*+,;="


class Request(NamedTuple):
    path: str
    query: list[str]
    headers: dict[str, str]
    body: bytes | None


def write_request(plan: RequestPlan, arguments_json: bytes) -> Request:
    """Raises Failure for an argument that cannot be sent as the one value that it is."""
    arguments = parse_unrounded(arguments_json) | dict(plan.fixed)
    # Some specs tell operations apart by a fixed query, or by a fragment.
    template, _, fixed_query = plan.path.partition("#")[0].partition("?")
    in_path: dict[str, tuple[str, str]] = {}
    query, cookies, headers = [], [], {}
    for argument, name, location, style in plan.parameters:
        value = arguments.get(argument)
        with _blaming(argument):
            if location == "path":
                in_path[name] = argument, styles.in_path(name, value, style)
            elif value is None:
                continue
            elif location == "header":
                headers[name] = styles.in_header(value, style)
            elif location == "query":
                query += _pairs(name, value, style, plan.reserved)
            else:
                cookies += _pairs(name, value, style, plan.reserved)
    if fixed_query:
        query.insert(0, _fill(fixed_query, in_path))
    if cookies:
        headers["Cookie"] = "; ".join(cookies)
    path = "/".join(_fill(segment, in_path) for segment in template.split("/"))
    if "%" in path:
        _check_slashes(path, map(in_path.__getitem__, PLACEHOLDER.findall(template)), plan)
    body = None
    if plan.body and (value := _body_value(plan, plan.body, arguments)) is not None:
        headers["Content-Type"], body = _body(plan.body, value, plan.reserved)
    return Request(path, query, headers, body)


def _check_slashes(path: str, values: Iterable[tuple[str, str]], plan: RequestPlan) -> None:
    for argument, text in values:
        if not ESCAPED_SLASH.search(text):
            continue
        trusted = argument in plan.with_slashes and ".." not in ESCAPED_SLASH.split(text)
        if not trusted and is_a_detour(path, plan.routes):
            failure = _refusal(argument, "must not hold slashes that lead to another resource")
            failure.log["hint"] = "if the API keeps %2F escaped, name it in `allow_slashes`"
            raise failure


def _fill(segment: str, values: dict[str, tuple[str, str]]) -> str:
    pattern, names = _read_template(segment)
    if not names:
        return pattern
    filled = pattern.format(*[values[name][1] for name in names])
    for argument, text in map(values.__getitem__, names):
        # No escape helps: servers read these as another path, even when written as %2E.
        if not text or filled in (".", ".."):
            raise _refusal(argument, 'must not be empty, "." or ".."')
    return filled


@cache
def _read_template(segment: str) -> tuple[str, list[str]]:
    """The escaped text with `{}` for each placeholder, and their names."""
    pieces = PLACEHOLDER.split(segment)
    return "{}".join(quote(literal, safe=_SAFE_IN_PATH) for literal in pieces[::2]), pieces[1::2]


def _pairs(name: str, value: Any, style: Style, reserved: Set[str]) -> list[str]:
    pairs = styles.in_query(name, value, style)
    for key in (unquote(key).partition("[")[0].lower() for key, _ in pairs):
        if key != name.partition("[")[0].lower() and key in reserved:
            raise Unwritable("must not have a key that is the name of another parameter")
    return [f"{key}={text}" for key, text in pairs]


def _body_value(plan: RequestPlan, body: Body, arguments: dict[str, Any]) -> Any:
    if body.argument is not None:
        return arguments.get(body.argument)
    fields = {name: arguments[name] for name in body.fields if name in arguments}
    return fields if fields or plan.method not in ("GET", "HEAD", "DELETE") else None


def _body(body: Body, value: Any, reserved: Set[str]) -> tuple[str, bytes]:
    if body.encoding == "json":
        return body.media_type, jiter.to_json(value)
    if body.encoding == "text":
        return f"{body.media_type.partition(';')[0]}; charset=utf-8", value.encode()
    if body.encoding == "binary":
        with _blaming(str(body.argument)):
            return body.media_type, _decoded(value)
    reserved = {*reserved, *(name.lower() for name in body.fields)}
    boundary = os.urandom(16).hex()
    pairs: list[str] = []
    parts: list[bytes] = []
    for name, item in value.items():
        if item is not None:
            with _blaming(body.argument or name):
                style = body.styles.get(name) or Style("json" if type(item) is dict else "form")
                if body.encoding == "form":
                    pairs += _pairs(name, item, style, reserved)
                else:
                    parts += _parts(boundary, name, item, style)
    if body.encoding == "form":
        return body.media_type, "&".join(pairs).encode()
    content = b"".join([*parts, f"--{boundary}--\r\n".encode()])
    return f"multipart/form-data; boundary={boundary}", content


def _parts(boundary: str, name: str, value: Any, style: Style) -> Iterator[bytes]:
    quoted = quote(name, safe="[] :$@/")
    for item in value if isinstance(value, list) and style.name != "json" else [value]:
        head = f'--{boundary}\r\nContent-Disposition: form-data; name="{quoted}"'
        if style.name == "file":
            head += f'; filename="{quoted}"\r\nContent-Type: application/octet-stream'
            content = _decoded(item)
        elif style.name == "json" or isinstance(item, dict | list):
            head += "\r\nContent-Type: application/json"
            content = jiter.to_json(item)
        else:
            content = styles.text_of(item).encode()
        yield b"%s\r\n\r\n%s\r\n" % (head.encode(), content)


def _decoded(text: Any) -> bytes:
    try:
        return base64.b64decode(text, validate=True)
    except (TypeError, ValueError):
        raise Unwritable("must be base64") from None


@contextlib.contextmanager
def _blaming(argument: str) -> Iterator[None]:
    try:
        yield
    except Unwritable as problem:
        raise _refusal(argument, str(problem)) from None


def _refusal(argument: str, problem: str) -> Failure:
    violation = Violation(argument, "encoding", problem)
    return Failure(ErrorCode.INVALID_ARGUMENTS, violations=[violation])
