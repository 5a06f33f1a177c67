"""Arguments for a first call, from the examples that a contract gives."""

from typing import Any

from toolcar.core.schema import Schema


def sample_arguments(schema: Schema) -> dict[str, Any] | None:
    """None if a required field has no example."""
    fields = schema.get("properties", {})
    samples = {}
    for name in schema.get("required", ()):
        field = fields.get(name)
        if not isinstance(field, dict) or not (
            choices := field.get("examples") or field.get("enum")
        ):
            return None
        samples[name] = choices[0]
    return samples
