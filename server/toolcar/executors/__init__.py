"""The ways to run a tool. Each provides a `toolcar.core.tool.Executor`."""
