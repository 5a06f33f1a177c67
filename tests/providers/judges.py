"""Offline stand-ins for the providers: their SDKs' types, and the rules that those let through."""

import copy
import json
import re
from collections.abc import Iterator
from functools import cache

import botocore.session
import openapi_spec_validator
from anthropic.types import MessageParam, ToolParam
from botocore.validate import validate_parameters
from google.genai import types as genai
from mcp_types.methods import validate_server_result
from openai.lib._pydantic import _ensure_strict_json_schema
from openai.types.chat import ChatCompletionFunctionToolParam, ChatCompletionToolMessageParam
from openai.types.responses import FunctionToolParam
from openai.types.responses.response_input_item_param import FunctionCallOutput
from pydantic import TypeAdapter

MCP_VERSION = "2026-07-28"
NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")

_SHAPE = "type description properties required additionalProperties items enum anyOf $ref $defs"
_OPENAI = f"{_SHAPE} const pattern format minItems maxItems minimum maximum multipleOf"
_OPENAI += " exclusiveMinimum exclusiveMaximum"
_ANTHROPIC = f"{_SHAPE} const pattern format minItems default"
_GEMINI = f"{_SHAPE} format prefixItems minItems maxItems minimum maximum"
_FORMATS = {"date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"}


def judge_definitions(format, definitions):
    assert "x-toolcar-" not in json.dumps(definitions)
    match format:
        case "openai":
            _sdk(ChatCompletionFunctionToolParam, definitions)
            _openai([each["function"] for each in definitions])
        case "openai-responses":
            _sdk(FunctionToolParam, definitions)
            _openai(definitions)
        case "anthropic":
            _sdk(ToolParam, definitions)
            _claude([(each, each["input_schema"]) for each in definitions])
        case "bedrock":
            validate_parameters({"modelId": "m", "toolConfig": {"tools": definitions}}, _converse())
            specs = [each["toolSpec"] for each in definitions]
            _claude([(spec, spec["inputSchema"]["json"]) for spec in specs])
        case "gemini":
            genai.Tool.model_validate(definitions[0])
            for each in definitions[0]["functionDeclarations"]:
                _gemini(each, each["parametersJsonSchema"])
        case "mcp":
            listed = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
            validate_server_result("tools/list", MCP_VERSION, {**listed, "tools": definitions})
            for each in definitions:
                assert NAME.fullmatch(each["name"])
                assert each["inputSchema"]["type"] == each["outputSchema"]["type"] == "object"
        case "openapi":
            openapi_spec_validator.validate(definitions)


def judge_results(format, messages):
    """Check the messages, and return the id that each result answers."""
    match format:
        case "openai":
            _sdk(ChatCompletionToolMessageParam, messages)
            return [message["tool_call_id"] for message in messages]
        case "openai-responses":
            _sdk(FunctionCallOutput, messages)
            return [message["call_id"] for message in messages]
    (message,) = messages
    assert message["role"] == "user"
    match format:
        case "anthropic":
            _sdk(MessageParam, messages)
            return [block["tool_use_id"] for block in message["content"]]
        case "gemini":
            parts = genai.Content.model_validate(message).parts
            return [part.function_response.id or "" for part in parts]
    validate_parameters({"modelId": "m", "messages": messages}, _converse())
    results = [block["toolResult"] for block in message["content"]]
    assert all(result.get("status", "success") in ("success", "error") for result in results)
    return [result["toolUseId"] for result in results]


@cache
def _converse():
    service = botocore.session.get_session().get_service_model("bedrock-runtime")
    return service.operation_model("Converse").input_shape


_adapter = cache(TypeAdapter)


def _sdk(kind, values):
    def drain(value):  # `Iterable` fields are checked only as they are read.
        if isinstance(value, dict | list | Iterator):
            for item in value.values() if isinstance(value, dict) else value:
                drain(item)

    for value in values:
        drain(_adapter(kind).validate_python(value, extra="forbid"))


def _nodes(node):
    yield node
    named = [*node.get("properties", {}).values(), *node.get("$defs", {}).values()]
    single = [node.get("items"), node.get("additionalProperties")]
    for child in (*named, *single, *node.get("anyOf", ()), *node.get("prefixItems", ())):
        if isinstance(child, dict):
            yield from _nodes(child)


def _plain(definition, schema):
    assert NAME.fullmatch(definition["name"])
    assert schema["type"] == "object" and "properties" in schema
    assert not schema.keys() & {"oneOf", "anyOf", "allOf", "enum", "not", "$ref"}
    for node in _nodes(schema):
        assert "items" in node or "array" not in node.get("type", "")
        assert "$ref" not in node or node["$ref"].removeprefix("#/$defs/") in schema["$defs"]


def _within(schema, keywords):
    for node in _nodes(schema):
        assert node.keys() <= set(keywords.split()), node
        assert "$ref" not in node or len(node) == 1


def _closed(schema, formats):
    for node in _nodes(schema):
        assert len(node.keys() & {"type", "anyOf", "$ref"}) == 1, node
        assert node.get("format", "date") in formats
        assert not any(isinstance(value, dict | list) for value in node.get("enum", ()))
        assert ("array" in node.get("type", "")) == ("items" in node)
        if "object" in node.get("type", ""):
            assert node["additionalProperties"] is False
            assert set(node.get("required", ())) <= node["properties"].keys()


def _openai(functions):
    for function in functions:
        _plain(function, schema := function["parameters"])
        if function["strict"]:
            _within(schema, _OPENAI)
            _closed(schema, _FORMATS)
            mended = copy.deepcopy(schema)
            assert _ensure_strict_json_schema(mended, path=(), root=mended) == schema
            assert sum(len(node.get("enum", ())) for node in _nodes(schema)) <= 1000


def _claude(pairs):
    for definition, schema in pairs:
        _plain(definition, schema)
        assert all(re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", key) for key in schema["properties"])
    strict = [schema for definition, schema in pairs if definition.get("strict")]
    for schema in strict:
        _within(schema, _ANTHROPIC)
        _closed(schema, _FORMATS | {"uri"})
    nodes = [node for schema in strict for node in _nodes(schema)]
    assert all(node.get("minItems", 0) <= 1 for node in nodes)
    assert len(strict) <= 20
    assert sum(len(n.get("properties", ())) - len(n.get("required", ())) for n in nodes) <= 24
    assert sum("anyOf" in n or isinstance(n.get("type"), list) for n in nodes) <= 16


def _gemini(declaration, schema):
    _plain(declaration, schema)
    _within(schema, _GEMINI)
    assert all(type(v) in (str, int, float) for n in _nodes(schema) for v in n.get("enum", ()))
    assert all("" not in node.get("enum", ()) for node in _nodes(schema))
