"""The kinds of contract. Each becomes a `toolcar.core.tool.Contract`."""
