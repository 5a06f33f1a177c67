from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class McpSettings:
    mcp_listen: str | None = None
    """Also serve MCP: HOST:PORT for streamable HTTP at /mcp, or stdio."""
    mcp_allowed_hosts: str = ""
    """Names by which MCP clients reach this server, besides loopback's, with commas between."""
