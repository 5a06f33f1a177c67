"""The Python client of toolcar. See docs/python-client.md."""

from toolcar.core.codes import ErrorCode, Execution, Fault, NextAction
from toolcar_client._clients import AsyncClient, Client
from toolcar_client._errors import RequestRefused, ToolError, Violation
from toolcar_client._values import (
    Call,
    Document,
    Outcome,
    Repair,
    TokensByPart,
    ToolInfo,
    ToolList,
    Trimmed,
    Turn,
)

__all__ = [
    "AsyncClient",
    "Call",
    "Client",
    "Document",
    "ErrorCode",
    "Execution",
    "Fault",
    "NextAction",
    "Outcome",
    "Repair",
    "RequestRefused",
    "TokensByPart",
    "ToolError",
    "ToolInfo",
    "ToolList",
    "Trimmed",
    "Turn",
    "Violation",
]
