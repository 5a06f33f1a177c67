"""Lays an operation's parameters and body out as the arguments of a tool."""

import contextlib
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from toolcar.contracts.openapi.bodies import read_body
from toolcar.contracts.openapi.operations import Operation
from toolcar.contracts.openapi.plans import (
    PLACEHOLDER,
    Parameter,
    RequestPlan,
    Routes,
    Style,
    is_json,
)
from toolcar.contracts.openapi.schemas import RequestRewriter
from toolcar.contracts.openapi.spec import MALFORMED, Node, Spec, Unsupported
from toolcar.core.references import subschemas
from toolcar.core.schema import FROM_CONTEXT, Schema

HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)

# The first of each is its default.
_STYLES = {
    "path": ("simple", "label", "matrix"),
    "query": ("form", "spaceDelimited", "pipeDelimited", "deepObject"),
    "header": ("simple",),
    "cookie": ("form",),
}
# Here the members of an object become keys, beside the names of other parameters.
_KEYED = ("query", "cookie")
# These say who sends a request, where it goes and how it is framed, which no model decides.
_OWN_HEADERS = {
    *("accept", "accept-encoding", "authorization", "proxy-authorization", "cookie", "host"),
    *("content-type", "content-length", "content-encoding", "transfer-encoding", "connection"),
    *("expect", "upgrade", "te", "trailer", "traceparent", "tracestate"),
    *("x-http-method-override", "x-http-method", "x-method-override"),
}


@dataclass
class Supplied:
    """What is not the model's to give."""

    # As (location, name in lower case).
    parameters: set[tuple[str, str]]
    fixed: Mapping[str, Any]
    from_context: Mapping[str, str]
    allow_slashes: Collection[str] = ()
    # The names in those three that some operation has.
    used: set[str] = field(default_factory=set)


def api_keys(spec: Spec) -> set[tuple[str, str]]:
    """The parameters that the spec's security schemes name."""
    keys = set()
    with contextlib.suppress(*MALFORMED):
        for entry in spec.root["components"]["securitySchemes"].values():
            with contextlib.suppress(Unsupported, *MALFORMED):
                if (scheme := spec.resolve(entry))["type"] == "apiKey":
                    keys.add((scheme["in"], scheme["name"].lower()))
    return keys


def read_inputs(
    operation: Operation, rewriter: RequestRewriter, supplied: Supplied, routes: Routes
) -> tuple[Schema, RequestPlan]:
    """The tool's input schema, and how its arguments become a request."""
    properties: dict[str, Schema] = {}
    required, parameters, with_slashes = [], [], set()
    for (location, name), node in _declared(operation, rewriter.spec, supplied).items():
        argument = _free_name(name, location, properties)
        properties[argument], style = _parameter(node, rewriter)
        parameters.append(Parameter(argument, name, location, style))
        required += [argument] * (location == "path" or node.get("required") is True)
        if location == "path" and _may_hold_slashes(name, node, rewriter, supplied):
            with_slashes.add(argument)
    names = {parameter.argument: parameter.name for parameter in parameters}

    body, withheld = None, {*supplied.fixed, *supplied.from_context}
    if operation.node.get("requestBody"):
        body, schema = read_body(operation, rewriter, set(properties), withheld)
        properties |= schema["properties"]
        required += schema["required"]

    fixed = {}
    for argument in list(properties):
        name = names.get(argument, argument)
        supplied.used.add(name)
        if name in supplied.fixed:
            fixed[argument] = supplied.fixed[name]
            del properties[argument]
        elif name in supplied.from_context:
            properties[argument] = {
                **properties[argument],
                FROM_CONTEXT: supplied.from_context[name],
            }
            required.append(argument)
    schema = {"type": "object", "properties": properties, "additionalProperties": False}
    if required := [name for name in dict.fromkeys(required) if name in properties]:
        schema["required"] = required
    reserved = {name for location, name in supplied.parameters if location in _KEYED}
    reserved |= {each.name.lower() for each in parameters if each.location in _KEYED}
    reserved |= {name.lower() for name in withheld}
    plan = RequestPlan(
        operation.method,
        operation.path,
        tuple(parameters),
        body,
        fixed,
        frozenset(reserved),
        frozenset(with_slashes),
        routes,
    )
    schema = rewriter.standalone(schema)
    _check_nested(schema, withheld - {names.get(each, each) for each in (*properties, *fixed)})
    return schema, plan


def _may_hold_slashes(name: str, node: Node, rewriter: RequestRewriter, supplied: Supplied) -> bool:
    # A value that the configuration or the spec spells out was not chosen freely.
    listed = any("enum" in part for part in rewriter.parts(node.get("schema")))
    return listed or name in supplied.allow_slashes or name in supplied.fixed


def _check_nested(schema: Schema, unfilled: set[str]) -> None:
    """As in a bulk or wrapped body, where the only place for such a name is out of reach."""
    for _, node in subschemas(schema) if unfilled else ():
        for name in sorted(unfilled.intersection(node.get("properties", ()))):
            raise Unsupported(f"`{name}` is inside an argument, where a model could set it")


def _declared(operation: Operation, spec: Spec, supplied: Supplied) -> dict[tuple[str, str], Node]:
    listed = [*(operation.item.get("parameters") or ()), *(operation.node.get("parameters") or ())]
    nodes = {(node["in"], str(node["name"])): node for node in map(spec.resolve, listed)}
    # The template decides which path parameters there are: many specs forget one.
    in_path = {
        ("path", name): nodes.get(("path", name), {"in": "path", "schema": {"type": "string"}})
        for name in PLACEHOLDER.findall(operation.path)
    }
    for location, name in nodes:
        if location not in _STYLES:
            raise Unsupported(f"the parameter {name} is in `{location}`, unknown to OpenAPI 3")
        if location in ("header", "cookie") and not HEADER_NAME.fullmatch(name):
            raise Unsupported(f"`{name}` cannot be the name of a {location}")
    return in_path | {
        (location, name): node
        for (location, name), node in nodes.items()
        if location != "path"
        and (location, name.lower()) not in supplied.parameters
        and not (location == "header" and name.lower() in _OWN_HEADERS)
    }


def _parameter(node: Node, rewriter: RequestRewriter) -> tuple[Schema, Style]:
    styles = _STYLES[node["in"]]
    if (style := Style.of(node, styles[0])).name not in styles:
        raise Unsupported(f"a parameter in the {node['in']} cannot have the style {style.name}")
    holder = node
    for media_type, media in (node.get("content") or {}).items():
        holder, style = media, Style("json") if is_json(media_type) else style
    schema = rewriter.rewrite(holder.get("schema"))
    schema = dict(schema) if isinstance(schema, dict) else {}
    if isinstance(node.get("description"), str):
        schema["description"] = node["description"]
    return schema, style


def _free_name(name: str, location: str, taken: Mapping[str, Any]) -> str:
    while name in taken:
        name += f"_{location}"
    return name
