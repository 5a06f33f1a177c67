"""Public specs and replies. The specs name live hosts; every request goes to a loopback server."""

import json
import re
from urllib.parse import parse_qsl, unquote, urlsplit

import pytest
import yaml
from openapi_core import Config, OpenAPI
from openapi_core.testing import MockRequest
from werkzeug.datastructures import Headers, ImmutableMultiDict

from harness import Sidecar, shared_data, write_folder

FORMATS = ["openai", "openai-responses", "anthropic", "gemini", "bedrock", "mcp"]
SPECS = {
    "petstore/openapi.yaml": (19, 'headers = {Authorization = "Bearer t", api_key = "k"}'),
    "twilio/twilio_api_v2010.json": (197, 'basic_auth = {username = "u", password = "p"}'),
}
SAMPLES = {
    "date-time": "2024-01-02T03:04:05Z",
    "date": "2024-01-02",
    "uri": "https://example.com/a?b=c&d",
    "integer": 7,
    "number": 1.5,
    "boolean": True,
}


def sample(schema, root):
    """A valid value with every optional part."""
    if "$ref" in schema:
        return sample(root["$defs"][schema["$ref"].rpartition("/")[2]], root)
    kind = schema.get("type", "string")
    kind = kind[0] if isinstance(kind, list) else kind
    if "enum" in schema:
        return schema["enum"][0]
    if kind == "object":
        return {name: sample(each, root) for name, each in schema.get("properties", {}).items()}
    if kind == "array":
        return [sample(schema["items"], root)] * 2
    if "pattern" in schema:
        return re.search("[A-Z]{2}", schema["pattern"])[0] + "a" * 32
    if "contentEncoding" in schema:
        return "AP8="
    return SAMPLES.get(schema.get("format"), SAMPLES.get(kind, "a&b=c d"))


@pytest.mark.filterwarnings("ignore:Unsupported scheme type")
@pytest.mark.parametrize("file", SPECS)
def test_every_operation_exports_and_sends_what_the_spec_says(file, web, tmp_path):
    path, (count, credentials) = shared_data(f"openapi/{file}"), SPECS[file]
    config = f'[upstreams.api]\nkind = "openapi"\nspec = "{path}"\nbase_url = "{web.url}"\n'
    write_folder(tmp_path, {"toolcar.toml": f'{config}operations = ["*"]\n{credentials}'})
    spec = (json.loads if file.endswith("json") else yaml.safe_load)(path.read_text())
    for holder in (spec, *spec["paths"].values()):
        holder["servers"] = [{"url": web.url}]
    own_formats = set(re.findall(r'"format": "(.+?)"', json.dumps(spec, default=str)))
    as_they_are = dict.fromkeys(own_formats - SAMPLES.keys(), lambda value: value)
    options = Config(spec_validator_cls=None, extra_format_unmarshallers=as_they_are)
    judge = OpenAPI.from_dict(spec, config=options)

    with Sidecar(tmp_path) as sidecar:
        exports = {name: sidecar.client.list_tools(name).definitions for name in FORMATS}
        tools = [t for t in exports["mcp"] if t["name"] != "read_result"]
        assert len(tools) == count
        for definitions in map(json.dumps, exports.values()):
            assert all(f'"{tool["name"]}"' in definitions for tool in tools)
        for tool in tools:
            arguments = sample(tool["inputSchema"], tool["inputSchema"])
            outcome = sidecar.call(tool["name"], arguments)
            assert outcome.ok, (tool["name"], outcome.content)
            sent = web.seen.pop()
            url = urlsplit(sent.target)
            request = MockRequest(
                web.url,
                sent.method,
                unquote(url.path),
                headers=Headers(sent.headers.items()),
                data=sent.body or None,
                content_type=sent.headers.get("Content-Type", ""),
            )
            request.parameters.query = ImmutableMultiDict(parse_qsl(url.query))
            read = judge.unmarshal_request(request)
            assert not read.errors, (tool["name"], [error.__cause__ for error in read.errors])
            body = read.body if isinstance(read.body, dict) else {}
            arrived = {*read.parameters.path, *read.parameters.query, *body, "body"}
            assert arguments.keys() <= arrived, tool["name"]


def leaves(value, path=""):
    if isinstance(value, dict) and value:
        return [leaf for key, item in value.items() for leaf in leaves(item, f"{path}.{key}")]
    if isinstance(value, list) and value:
        return [leaf for item in value for leaf in leaves(item, f"{path}[]")]
    return [(path.removeprefix("."), json.dumps(value))]


def test_real_replies_come_out_as_exactly_the_fields_asked_for(web, tmp_path):
    bodies = [path.read_bytes() for path in sorted(shared_data("api-responses").glob("*/*.json"))]
    assert len(bodies) >= 9
    asked = [sorted(dict(leaves(json.loads(body))))[::7] for body in bodies]
    spec = {"openapi": "3.1.0", "paths": {f"/{n}": {"get": {}} for n in range(len(bodies))}}
    config = f'[upstreams.api]\nkind = "openapi"\nspec = "api.json"\nbase_url = "{web.url}"\n'
    for number, fields in enumerate(asked):
        config += f"[tools.get_{number}]\noutput_fields = {json.dumps(fields)}\n"
    write_folder(tmp_path, {"api.json": json.dumps(spec), "toolcar.toml": config})
    with Sidecar(tmp_path) as sidecar:
        for number, (body, fields) in enumerate(zip(bodies, asked, strict=True)):
            web.answer = 200, body, {}
            result = leaves(sidecar.call(f"get_{number}").value)
            assert sorted(result) == sorted(x for x in leaves(json.loads(body)) if x[0] in fields)
    web.answer = 204, b"", {}
