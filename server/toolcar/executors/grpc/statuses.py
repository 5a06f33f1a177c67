"""Turns an upstream's status into a typed error. Only words of the contract are repeated."""

import re

import grpc
from google.protobuf.message import DecodeError
from google.rpc import error_details_pb2, status_pb2

from toolcar.contracts.proto.rpcs import Rpc
from toolcar.core.codes import FINISHED, UNKNOWN, ErrorCode
from toolcar.core.failure import MAX_VIOLATIONS, Failure, Violation
from toolcar.executors.remote import DEFAULT_PAUSE, turned_away
from toolcar.shaping import BadResult

# gRPC itself, or a proxy, may give any status that is not FINISHED here, in mid-call.
_MEANINGS = {
    "INVALID_ARGUMENT": (ErrorCode.INVALID_ARGUMENTS, FINISHED),
    "OUT_OF_RANGE": (ErrorCode.INVALID_ARGUMENTS, FINISHED),
    "NOT_FOUND": (ErrorCode.RESOURCE_NOT_FOUND, FINISHED),
    "ALREADY_EXISTS": (ErrorCode.REJECTED, FINISHED),
    "FAILED_PRECONDITION": (ErrorCode.REJECTED, FINISHED),
    "PERMISSION_DENIED": (ErrorCode.PERMISSION_DENIED, FINISHED),
    "ABORTED": (ErrorCode.EXECUTION_FAILED, FINISHED),
    "RESOURCE_EXHAUSTED": (ErrorCode.RATE_LIMITED, UNKNOWN),
    "DEADLINE_EXCEEDED": (ErrorCode.DEADLINE_EXCEEDED, UNKNOWN),
    "UNAVAILABLE": (ErrorCode.UPSTREAM_UNAVAILABLE, UNKNOWN),
}


def failure_of(error: grpc.aio.AioRpcError, rpc: Rpc) -> Failure:
    status, text = error.code().name, error.details() or ""
    if status == "UNAUTHENTICATED":
        return turned_away(status)
    # A message over either side's limit has the status of a quota. Only the text differs.
    if status == "RESOURCE_EXHAUSTED" and "larger than max" in text:
        if "CLIENT: Received" in text:
            return BadResult("is too long; return less, or raise --max-result-bytes").failure()
        hint = "a message is over the upstream's own size limit"
        return Failure(ErrorCode.EXECUTION_FAILED, execution=UNKNOWN, log={"hint": hint})
    code, execution = _MEANINGS.get(status, (ErrorCode.EXECUTION_FAILED, UNKNOWN))
    failure = Failure(code, execution=execution, log={"upstream_status": status})
    if code is ErrorCode.RATE_LIMITED:
        failure.retry_after = DEFAULT_PAUSE
    _add_reason(failure, text, rpc)
    try:
        for key, value in error.trailing_metadata() or ():
            if key == "grpc-status-details-bin":
                _add_details(failure, status_pb2.Status.FromString(value), rpc)
    except DecodeError:
        pass
    return failure


def _add_details(failure: Failure, status: status_pb2.Status, rpc: Rpc) -> None:
    for detail in status.details:
        if detail.Unpack(retry := error_details_pb2.RetryInfo()):
            failure.retry_after = max(retry.retry_delay.ToMilliseconds() / 1000, 0)
        elif detail.Unpack(info := error_details_pb2.ErrorInfo()):
            _add_reason(failure, info.reason, rpc)
        elif detail.Unpack(request := error_details_pb2.BadRequest()):
            named = {re.split(r"[.\[]", each.field)[0] for each in request.field_violations}
            failure.violations = [
                Violation(name, "upstream", "was refused by the tool")
                for name in rpc.contract.input_schema.get("properties", ())
                if name in named
            ][:MAX_VIOLATIONS]


def _add_reason(failure: Failure, reason: str, rpc: Rpc) -> None:
    if reason in rpc.reasons:
        failure.reason, failure.message = reason, rpc.reasons[reason] or failure.message
