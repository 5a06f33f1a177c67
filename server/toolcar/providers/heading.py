"""How every provider's definition of a tool begins."""

from toolcar.core.tool import Tool


def heading(tool: Tool, name_key: str = "name") -> dict[str, str]:
    # Bedrock refuses an empty description.
    return {name_key: tool.name} | ({"description": tool.description} if tool.description else {})
