"""What a handler imports. It stays light, because every worker loads it."""

from toolcar.api import FromContext, SafeToRecord, ToolError, tool
from toolcar.core.codes import ErrorCode

__all__ = ["ErrorCode", "FromContext", "SafeToRecord", "ToolError", "tool"]
