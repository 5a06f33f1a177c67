import json as jsonlib
from typing import Any

from toolcar.cli.targets import Target, use_client


def run(*, target: Target = Target(), json: bool = False) -> None:  # noqa: B008
    """List the tools of a sidecar or a folder.

    Parameters
    ----------
    json
        Print the definitions as JSON Schema.
    """
    listing = use_client(target, lambda client: client.list_tools())
    if json:
        print(jsonlib.dumps(listing.definitions, indent=2, ensure_ascii=False))
        return
    for tool, definition in zip(listing.tools, listing.definitions, strict=True):
        traits = [
            f"{tool.timeout:g} s",
            *["no side effects"] * (tool.idempotency_level == "NO_SIDE_EFFECTS"),
        ]
        print(f"{tool.name}({_parameters(definition['input_schema'])})  [{', '.join(traits)}]")
        if tool.description:
            print(f"    {tool.description.splitlines()[0]}")


def _parameters(schema: dict[str, Any]) -> str:
    required = schema.get("required", ())
    return ", ".join(name + "?" * (name not in required) for name in schema.get("properties", ()))
