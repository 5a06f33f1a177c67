"""The stored form of a call with an idempotency key."""

import struct
from typing import Any, NamedTuple

import msgspec

from toolcar.core.codes import UNKNOWN, ErrorCode, Execution
from toolcar.core.failure import Failure, Violation
from toolcar.guards import fingerprints

_VERSION = 1
OWNER_BYTES = 16
_NOBODY = bytes(OWNER_BYTES)
_HEADER = struct.Struct(f"<B{OWNER_BYTES}s{fingerprints.SIZE}sdB")
_CLAIM, _RESULT, _FAILURE = range(3)


class _Error(msgspec.Struct):
    code: ErrorCode
    message: str
    execution: Execution
    violations: list[Violation]
    reason: str
    retry_after: float | None
    error_id: str


class Record(NamedTuple):
    fingerprint: bytes
    # None while the call runs, and for ever if its sidecar died.
    outcome: bytes | Failure | None
    # Unless the claim is renewed, its sidecar counts as dead from this `time.time`.
    alive_until: float = 0.0


def owned_by(owner: bytes) -> bytes:
    """How the claims of this owner begin. No outcome begins so."""
    return bytes([_VERSION]) + owner


def write_claim(owner: bytes, fingerprint: bytes, alive_until: float) -> bytes:
    return _HEADER.pack(_VERSION, owner, fingerprint, alive_until, _CLAIM)


def write_outcome(fingerprint: bytes, outcome: bytes | Failure) -> bytes:
    kind = _RESULT
    if isinstance(outcome, Failure):
        fields: dict[str, Any] = {name: getattr(outcome, name) for name in _Error.__struct_fields__}
        kind, outcome = _FAILURE, msgspec.json.encode(fields)
    return _HEADER.pack(_VERSION, _NOBODY, fingerprint, 0, kind) + outcome


def read(stored: bytes) -> Record:
    if stored[0] != _VERSION:
        hint = "a newer toolcar wrote this key's record; upgrade this one"
        raise Failure(ErrorCode.EXECUTION_FAILED, execution=UNKNOWN, log={"hint": hint})
    _, _, fingerprint, alive_until, kind = _HEADER.unpack_from(stored)
    body = stored[_HEADER.size :]
    if kind == _FAILURE:
        fields = msgspec.structs.asdict(msgspec.json.decode(body, type=_Error))
        return Record(fingerprint, Failure(**fields, log={"replayed": True}))
    return Record(fingerprint, body if kind == _RESULT else None, alive_until)
