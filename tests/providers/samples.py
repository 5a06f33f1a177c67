"""Tools made from bare schemas."""

import json
from types import SimpleNamespace

from toolcar.core.settings import ToolSettings
from toolcar.core.tool import Tool
from toolcar.providers import aliases, export

STRING = {"type": "string"}
INTEGER = {"type": "integer"}


def record(required=(), /, **properties):
    needs = {"required": list(required)} if required else {}
    return {"type": "object", "properties": properties, **needs, "additionalProperties": False}


def tool(takes=None, gives=None, *, name="find", description="Finds.", rpc="", hidden=None, **more):
    contract = SimpleNamespace(
        input_schema=record() if takes is None else takes,
        output_schema=record() if gives is None else gives,
        hidden=hidden or {},
    )
    return Tool(name, description, ToolSettings(name, **more), contract, executor=None, rpc=rpc)


def exported(tools, format, **options):
    return json.loads(export(tools, format, aliases(each.name for each in tools), **options))


def inputs(definitions, format):
    """The input schema of each exported definition."""
    match format:
        case "openai":
            return [each["function"]["parameters"] for each in definitions]
        case "gemini":
            return [each["parametersJsonSchema"] for each in definitions[0]["functionDeclarations"]]
        case "bedrock":
            return [each["toolSpec"]["inputSchema"]["json"] for each in definitions]
        case "openapi":
            bodies = (path["post"]["requestBody"] for path in definitions["paths"].values())
            shared = (
                {"components": definitions["components"]} if "components" in definitions else {}
            )
            return [body["content"]["application/json"]["schema"] | shared for body in bodies]
    key = {"openai-responses": "parameters", "mcp": "inputSchema"}.get(format, "input_schema")
    return [each[key] for each in definitions]


def input_of(schema, format, **options):
    return inputs(exported([tool(schema)], format, **options), format)[0]
