"""Short digests of ids, arguments and results, so that state is small and holds none of them."""

from collections.abc import Callable
from hashlib import blake2b
from typing import Any

import msgspec

from toolcar.core.call import Call, Offload
from toolcar.core.tool import Contract

SIZE = 16
# Arguments up to this size are put in order within a few milliseconds.
_INLINE_ARGUMENT_BYTES = 128 * 1024
# A float holds any decimal of this many characters exactly enough to tell it from another.
_EXACT_LENGTH = 15
_PLAIN_KEY_LENGTH = 80
_BLANK = blake2b(digest_size=SIZE)


def digest(data: bytes) -> bytes:
    hasher = _BLANK.copy()  # much cheaper than a new one
    hasher.update(data)
    return hasher.digest()


def scoped(call: Call, id: str) -> str:
    """The key for an id that a caller chose. No other caller can reach it."""
    caller = call.caller.id
    return digest(f"{len(caller)}:{caller}{id}".encode(errors="surrogatepass")).hex()


def run_key(call: Call) -> str:
    """As `scoped`, without the cost of hashing an id of the usual size. No key begins another."""
    caller, run = call.caller.id, call.run_id
    key = f"{len(caller)}:{len(run)}:{caller}{run}"
    call.run_key = key if len(key) <= _PLAIN_KEY_LENGTH and key.isascii() else scoped(call, run)
    return call.run_key


def of_short_call(
    call: Call, hash_of: Callable[[bytes], bytes] = digest, *, across_fronts: bool = False
) -> bytes | None:
    """The tool and its arguments, in any key order. None if they are too long for the loop.

    `across_fronts` also makes a typed rpc equal to the generic call that means the same.
    """
    tool, arguments = call.tool, call.valid_arguments or b""
    if len(arguments) > _INLINE_ARGUMENT_BYTES:
        return None
    contract = tool.contract if across_fronts and tool.rpc else None
    return _of_arguments(tool.name, arguments, contract, hash_of)


async def of_long_call(
    call: Call,
    offload: Offload,
    hash_of: Callable[[bytes], bytes] = digest,
    *,
    across_fronts: bool = False,
) -> bytes:
    tool = call.tool
    contract = tool.contract if across_fronts and tool.rpc else None
    return await offload(call, _of_arguments, tool.name, call.valid_arguments, contract, hash_of)


def _of_arguments(
    name: str, arguments: bytes, contract: Contract | None, hash_of: Callable[[bytes], bytes]
) -> bytes:
    """The same for the same call, however its keys are ordered and its numbers written."""
    try:
        value = _decode(arguments if contract is None else _as_message(arguments, contract))
        arguments = _encode(value)
    except (ValueError, RecursionError):
        pass  # Such as an integer of thousands of digits. The text itself will do.
    return hash_of(name.encode() + b" " + arguments)


def _as_message(arguments: bytes, contract: Contract) -> str:
    """The JSON that Protobuf itself writes, with one spelling for zeros, int64 and times."""
    from toolcar.contracts.proto.contract import ProtoContract

    assert isinstance(contract, ProtoContract)
    registry = contract.descriptors.registry
    return contract.request.type.from_json(arguments, registry=registry).to_json(registry=registry)


def _number(text: str) -> Any:
    """1.0 is 1, but two numbers that differ in their twentieth digit are not the same."""
    if len(text) > _EXACT_LENGTH or "e" in text or "E" in text:
        return msgspec.Raw(text)
    value = float(text)
    return int(value) if value.is_integer() else value


_decode = msgspec.json.Decoder(float_hook=_number).decode
_encode = msgspec.json.Encoder(order="sorted").encode
