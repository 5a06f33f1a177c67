"""A typed rpc's request is recorded as JSON, and replayed as a message again."""

from typing import Any

from protobuf import message_from_json_value, message_to_json_value

from toolcar.contracts.proto.contract import ProtoContract
from toolcar.contracts.proto.salvage import UNCONVERTIBLE
from toolcar.core.tool import Contract


def to_value(contract: Contract, serialized: bytes) -> Any:
    """None if it is not the rpc's request."""
    assert isinstance(contract, ProtoContract)
    try:
        message = contract.request.type.from_binary(serialized, ignore_unknown_fields=False)
        return message_to_json_value(
            message, use_proto_field_name=True, registry=contract.descriptors.registry
        )
    except (*UNCONVERTIBLE, EOFError):
        return None


def to_message(contract: Contract, value: Any) -> bytes | None:
    """None if the contract has no request that can hold this."""
    if not isinstance(contract, ProtoContract):
        return None
    try:
        return message_from_json_value(
            contract.request.type, value, registry=contract.descriptors.registry
        ).to_binary()
    except UNCONVERTIBLE:
        return None
