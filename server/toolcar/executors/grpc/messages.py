"""Between a call's JSON and the rpc's messages. Both functions are pure."""

from weakref import WeakKeyDictionary

from protobuf import message_to_json_value

from toolcar.contracts.proto.contract import ProtoContract
from toolcar.contracts.proto.salvage import UNCONVERTIBLE
from toolcar.shaping import BadResult, Shaper, dump, message_shaper

_shapers: WeakKeyDictionary[ProtoContract, Shaper] = WeakKeyDictionary()


def write_request(contract: ProtoContract, arguments: bytes) -> bytes:
    registry = contract.descriptors.registry
    return contract.request.type.from_json(arguments, registry=registry).to_binary()


def read_response(contract: ProtoContract, response: bytes, max_bytes: int) -> bytes:
    """Fields that the contract does not know are dropped."""
    try:
        value = message_to_json_value(
            contract.response.type.from_binary(response, ignore_unknown_fields=True),
            use_proto_field_name=True,
            always_emit_implicit=True,
            registry=contract.descriptors.registry,
        )
    except (*UNCONVERTIBLE, EOFError):
        raise BadResult(f"is not a valid {contract.response.type_name}").failure() from None
    try:
        return dump(_shaper(contract)(value), max_bytes)
    except BadResult as error:
        raise error.failure() from None


def _shaper(contract: ProtoContract) -> Shaper:
    if contract not in _shapers:
        _shapers[contract] = message_shaper(contract.output_schema)
    return _shapers[contract]
