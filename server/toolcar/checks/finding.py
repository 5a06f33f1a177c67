"""One line of a check's report."""

from typing import Literal, NamedTuple

Severity = Literal["error", "warning", "note"]


class Finding(NamedTuple):
    # Empty for the tools as a whole.
    tool: str
    # Such as `input.items[*].sku` or `output`. Empty for the tool as a whole.
    field: str
    severity: Severity
    message: str
