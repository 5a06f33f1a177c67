"""Carries a call's arguments through the SDK as the client wrote them.

The SDK's parser would keep the last of two equal keys, round long numbers, and refuse deep
nesting without a typed error. So a transport seals the arguments in a string before the SDK sees
the message, and the pipeline reads that as it reads any model's text.
"""

import json
import os
from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec import Raw

from toolcar.providers.turn import argument_text

# A key that no client can have written.
_SEAL = os.urandom(8).hex()
_members = msgspec.json.Decoder(dict[str, Raw]).decode


def seal(message: bytes) -> tuple[str, bytes]:
    """A JSON-RPC message's method, and the message for the SDK, which judges a malformed one."""
    try:
        outer: dict[str, Any] = _members(message)
        method = msgspec.json.decode(outer["method"], type=str)
        if method == "tools/call":
            params: dict[str, Any] = _members(outer["params"])
            if "arguments" in params:
                params["arguments"] = {_SEAL: argument_text(params["arguments"])}
                message = msgspec.json.encode(outer | {"params": params})
    except (ValueError, KeyError, RecursionError):
        return "", message
    return method, message


def unseal(arguments: Mapping[str, Any] | None) -> str:
    if arguments and _SEAL in arguments:
        return str(arguments[_SEAL])
    # There were none, or the message was not strict JSON, as with a NaN in it.
    return json.dumps(arguments or {})
