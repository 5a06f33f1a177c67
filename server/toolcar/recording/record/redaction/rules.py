"""How much of a contract its JSON Schema tells."""

import copy
from typing import Any

from toolcar.contracts.proto.contract import ProtoContract
from toolcar.contracts.proto.descriptors import reachable
from toolcar.core.failure import SetupError
from toolcar.core.references import subschemas
from toolcar.core.schema import MAP_KEY, PROTO_TYPE, Schema
from toolcar.core.tool import Contract
from toolcar.reading import Reader
from toolcar.reading.document import Document

_RANGE = {"gt", "gte", "lt", "lte", "in", "not_in", "const", "example"}
_NUMBERS = ("int32", "int64", "uint32", "uint64", "double")
# The rules that become keywords of exactly the same meaning.
_TOLD: dict[str, set[str]] = {
    "string": {"len", "min_len", "max_len", "in", "not_in", "const", "uuid", "example"},
    "enum": {"defined_only", "in", "not_in", "const"},
    "repeated": {"min_items", "max_items"},
    "map": {"min_pairs", "max_pairs"},
    **dict.fromkeys(_NUMBERS, _RANGE),
}
_PLAIN_TYPES = {"string", "bool", *_NUMBERS}


def reader_of(schema: Schema) -> Reader:
    """Without the patterns that only Protobuf's own engine understands."""
    try:
        return Reader(schema)
    except SetupError:
        schema = copy.deepcopy(schema)
    for _, node in subschemas(schema):
        try:
            Document({"pattern": node.get("pattern", "")})
        except SetupError:
            del node["pattern"]
    return Reader(schema)


def schema_tells_all(contract: Contract) -> bool:
    """Whether the stand-in of a valid call is valid if the schema says so, which is quicker."""
    if not isinstance(contract, ProtoContract):
        return True
    options = contract.descriptors.options
    return all(
        node.get(PROTO_TYPE, "string") in _PLAIN_TYPES
        and node.get(MAP_KEY, {}).get("type", "string") == "string"
        for _, node in subschemas(contract.structure)
    ) and all(
        not options(message, "buf.validate.message")
        and all(_is_told(options(field, "buf.validate.field")) for field in message.fields)
        for message in reachable(contract.request)
    )


def _is_told(rules: dict[str, Any]) -> bool:
    return all(
        group == "required" or (group in _TOLD and settings.keys() <= _TOLD[group])
        for group, settings in rules.items()
    )
