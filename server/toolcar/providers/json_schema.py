"""The contracts as they are, in JSON Schema 2020-12."""

from collections.abc import Sequence
from typing import Any

from toolcar.core.tool import Tool
from toolcar.providers.schemas.exact import exact


def definitions(tools: Sequence[Tool], strict: bool) -> list[dict[str, Any]]:
    return [
        {
            "name": tool.name,
            "description": tool.description,
            "idempotency_level": tool.settings.idempotency_level,
            "input_schema": exact(tool.contract.input_schema),
            "output_schema": exact(tool.contract.output_schema),
        }
        for tool in tools
    ]
