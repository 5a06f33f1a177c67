"""A contract's schema for readers that know all of JSON Schema."""

from toolcar.core.schema import ONEOFS, PRIVATE_PREFIX, Schema
from toolcar.providers.schemas.walk import transform


def exact(schema: Schema) -> Schema:
    """Accepts the same values, without toolcar's private keywords."""
    return transform(schema, _publish)


def public(node: Schema) -> Schema:
    return {key: value for key, value in node.items() if not key.startswith(PRIVATE_PREFIX)}


def _publish(node: Schema) -> Schema:
    # Not `oneOf` or `not`: MCP hosts pass schemas on to providers that refuse those at the root.
    for group in node.get(ONEOFS, ()):
        for position, name in enumerate(group[:-1], start=1):
            rule: Schema = {"properties": dict.fromkeys(group[position:], False)}
            rules = node.setdefault("dependentSchemas", {})
            rules[name] = {"allOf": [rules[name], rule]} if name in rules else rule
    return public(node)
