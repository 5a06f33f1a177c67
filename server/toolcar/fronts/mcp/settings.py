from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class McpSettings:
    mcp_listen: str | None = None
    """Also serve MCP: HOST:PORT, or stdio."""
