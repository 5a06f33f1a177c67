"""Between a call's JSON and the rpc's messages. Both functions are pure."""

from weakref import WeakKeyDictionary

from protobuf import message_to_json_value

from toolcar.contracts.proto.contract import ProtoContract
from toolcar.contracts.proto.salvage import UNCONVERTIBLE
from toolcar.executors.grpc.decoded import Check, Checks
from toolcar.shaping import BadResult, Shaper, dump, message_shaper

_compiled: WeakKeyDictionary[ProtoContract, tuple[Check, Shaper]] = WeakKeyDictionary()


def write_request(contract: ProtoContract, arguments: bytes) -> bytes:
    registry = contract.descriptors.registry
    return contract.request.type.from_json(arguments, registry=registry).to_binary()


def read_response(contract: ProtoContract, response: bytes, max_bytes: int) -> bytes:
    """Fields that the contract does not know are dropped."""
    check, shape = _compile(contract)
    try:
        try:
            check(message := contract.response.type.from_binary(response))
            value = message_to_json_value(
                message,
                use_proto_field_name=True,
                always_emit_implicit=True,
                registry=contract.descriptors.registry,
            )
        except (*UNCONVERTIBLE, EOFError):
            raise BadResult(f"is not a valid {contract.response.type_name}") from None
        return dump(shape(value), max_bytes)
    except BadResult as error:
        raise error.failure() from None


def _compile(contract: ProtoContract) -> tuple[Check, Shaper]:
    if contract not in _compiled:
        check = Checks(contract.descriptors.registry).check_of(contract.response)
        _compiled[contract] = check, message_shaper(contract.output_schema)
    return _compiled[contract]
