"""Damaged specs load, or are refused with a reason. FUZZ_ROUNDS asks for a longer run."""

import asyncio
import contextlib
import json
import os
import random

import pytest
import yaml

from toolcar import providers
from toolcar.core.failure import Failure, SetupError
from toolcar.core.settings import Limits
from toolcar.core.tool import ReadOptions
from toolcar.executors.openapi.replies import Reply
from toolcar.executors.openapi.requests import write_request
from toolcar.folder.config import Config
from toolcar.folder.upstreams import Upstream, load_upstream

SECRET = "secret-0123456789"
FORMATS = "openai", "anthropic", "gemini", "bedrock", "mcp", "openapi"
# No request is sent.
CONFIG = f"""
[upstreams.api]
kind = "openapi"
spec = "api.yaml"
base_url = "http://127.0.0.1"
operations = ["*"]
query = {{key = "{SECRET}"}}
[tools.list_pets]
output_fields = ["[].name", "[].owner.id"]
"""
SPEC = """
openapi: 3.0.3
paths:
  /pets/{id}:
    parameters: [{name: id, in: path, style: label, schema: {type: integer, minimum: 1}}]
    get:
      summary: Lists pets.
      operationId: listPets
      parameters:
        - {name: key, in: query, schema: {type: string}}
        - {name: tags, in: query, explode: false, schema: {type: array, items: {enum: [a, b]}}}
        - {name: name, in: header, content: {application/json: {schema: {nullable: true}}}}
      responses:
        200: {content: {application/json: {schema: {items: {$ref: "#/components/schemas/Pet"}}}}}
    put:
      requestBody: {$ref: "#/components/requestBodies/Pet"}
      responses:
        200: {content: {application/json: {schema: {$ref: "#/components/schemas/Cat"}}}}
        202: {content: {text/plain: {}}}
    post:
      requestBody:
        content:
          multipart/form-data:
            encoding: {owner: {style: deepObject}}
            schema: {properties: {name: {format: binary}, owner: {type: object}}}
components:
  securitySchemes: {key: {type: apiKey, in: query, name: key}}
  requestBodies:
    Pet: {content: {application/json: {schema: {$ref: "#/components/schemas/Pet"}}}}
  schemas:
    Pet:
      required: [name]
      discriminator: {propertyName: name, mapping: {cat: Cat}}
      properties:
        name: {type: string, pattern: "^[a-zA-Z]", description: Its name., default: Rex}
        owner: {properties: {id: {readOnly: true}}, additionalProperties: {type: number}}
    Cat: {allOf: [{$ref: "#/components/schemas/Pet"}, {patternProperties: {"^x": {}}}]}
"""
WORDS = """$ref type items properties required allOf anyOf oneOf not if then enum const pattern
format default nullable description minimum exclusiveMinimum multipleOf maxLength prefixItems
additionalProperties patternProperties dependentSchemas dependentRequired discriminator schema
content name in style explode parameters requestBody responses get path query header cookie object
array string null 200 2XX */* text/plain application/x-www-form-urlencoded""".split()  # noqa: SIM905
REFERENCES = ["#", "#/paths", "#/components/schemas/Pet", "#/openapi/0", "api.yaml#", "//[", "\0"]
ODDITIES = [None, True, False, 0, -1, 1.5, 10**400, "", "(", "/{", "{a}", "\n", [], {}, [[]], [{}]]
YAML_TEXT = ["!!binary aGk=", "!!set {a}", "!!int x", "!!map a", "1e999", "{[a]: b}", "&a [*a]"]
YAML_TEXT += ["!!timestamp 2020-01-01", "{<<: 1}", "&b {properties: {a: *b}}", "9" * 5000]
ARGUMENTS = [{"id": 1}, {"id": 1, "name": "aGk=", "tags": ["a"], "owner": {"a": 1}}]
ARGUMENTS += [{"id": "a", "body": body} for body in ({"name": "Rex"}, "text", [1], None)]
ECHO = {"name": SECRET, "owner": {"id": SECRET}, "x": [SECRET], "undeclared": 1}


def damaged(chance):
    spec = yaml.safe_load(SPEC)
    for _ in range(chance.randint(1, 3)):
        holders = [spec]
        for holder in holders:
            members = holder.values() if isinstance(holder, dict) else holder
            holders += [each for each in members if each and isinstance(each, dict | list)]
        holder = chance.choice(holders)
        kinds = WORDS, ODDITIES, ODDITIES, holders, ["YAML_TEXT"], [{"$ref": r} for r in REFERENCES]
        value = json.loads(json.dumps(chance.choice(chance.choice(kinds))))
        if isinstance(holder, list):
            holder[chance.randrange(len(holder))] = value
        else:
            holder[chance.choice(chance.choice([list(holder), WORDS]))] = value
    return yaml.dump(spec, Dumper=yaml.CSafeDumper).replace("YAML_TEXT", chance.choice(YAML_TEXT))


async def load(folder, spec):
    (folder / "api.yaml").write_text(spec)
    async with contextlib.AsyncExitStack() as resources:
        config = Config(CONFIG.encode())
        upstream = Upstream("api", config, folder, Limits(), None, [], resources, None)
        return await load_upstream(upstream)


def all_that_is_said(folder, spec):
    try:
        tools = asyncio.run(load(folder, spec))
    except SetupError as error:
        return [str(error)]
    said = [providers.export(tools, format, {}) for format in FORMATS]
    for tool in tools:
        for arguments in ARGUMENTS:
            with contextlib.suppress(Failure):
                valid, _ = tool.contract.read(json.dumps(arguments), {}, ReadOptions())
                assert write_request(tool.executor.plan, valid).path.startswith("/")
        for reply in ECHO, [ECHO], SECRET:
            with contextlib.suppress(Failure):
                sent = Reply(200, "text/plain", None, json.dumps(reply).encode())
                said.append(tool.executor.reader.read(sent).decode())
    return said


def test_the_undamaged_spec_gives_its_tools(tmp_path):
    assert len(asyncio.run(load(tmp_path, SPEC))) == 3


def test_a_damaged_spec_neither_crashes_nor_leaks(tmp_path, caplog):
    for seed in range(int(os.environ.get("FUZZ_ROUNDS", "40"))):
        said = all_that_is_said(tmp_path, damaged(random.Random(seed)))
        assert SECRET not in "".join(said) + caplog.text, seed


def _doubling(levels):
    steps = (f"  - &n{n + 1} {{allOf: [*n{n}, *n{n}]}}\n" for n in range(levels))
    uses = SPEC.replace("{nullable: true}", f"*n{levels}")
    return f"x-parts:\n  - &n0 {{type: string}}\n{''.join(steps)}{uses}"


@pytest.mark.parametrize(
    "spec",
    [_doubling(40), SPEC + "x-deep: " + "[" * 100_000, '{"x": ' + "[" * 100_000],
    ids=["doubling aliases", "deep YAML", "deep JSON"],
)
def test_a_spec_that_would_never_load_is_refused(tmp_path, spec):
    with pytest.raises(SetupError, match=r"api\.yaml:\d+: "):
        asyncio.run(load(tmp_path, spec))
