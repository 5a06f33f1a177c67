"""Pauses a tool that fails for everyone, so that callers get its fallback at once."""

import time
from dataclasses import dataclass, field

from toolcar.core import log
from toolcar.core.call import Call, Proceed
from toolcar.core.codes import FINISHED, NOT_STARTED, SYSTEM, ErrorCode
from toolcar.core.failure import Failure
from toolcar.core.tool import Tool
from toolcar.guards import fingerprints

# The share of its own timeout that a tool must have had for a missed deadline to be its fault.
_FAIR_SHARE = 0.5
_FAIR_SHARE_IF_HURRIED = 0.9
_REMEMBERED_INCIDENTS = 64
_OUTAGES = ErrorCode.DEADLINE_EXCEEDED, ErrorCode.WORKER_CRASHED, ErrorCode.UPSTREAM_UNAVAILABLE


@dataclass(slots=True)
class Circuit:
    tool: Tool
    # What has failed since the tool last worked: digests of arguments, or error ids.
    causes: set[bytes] = field(default_factory=set)
    incidents: list[str] = field(default_factory=list)
    # None while it is closed.
    open_until: float | None = None
    trial: Call | None = None
    # The arguments of the last trial, which failed.
    suspect: bytes = b""

    @property
    def state(self) -> str:
        if (until := self.open_until) is None:
            return "closed"
        return "open" if time.monotonic() < until else "half_open"


class Breaker:
    def __init__(self, failures: int, pause: float) -> None:
        self._failures = failures
        self._pause = pause
        self._circuits: dict[str, Circuit] = {}

    def states(self) -> dict[str, str]:
        """Safe to call from another thread."""
        return {name: circuit.state for name, circuit in self._circuits.copy().items()}

    async def __call__(self, call: Call, proceed: Proceed) -> bytes:
        circuit = self._circuits.get(call.tool.name)
        if circuit is None or circuit.tool is not call.tool:
            if circuit:  # A reload has replaced every tool, and may have mended them.
                self._circuits.clear()
            circuit = self._circuits[call.tool.name] = Circuit(call.tool)
        if circuit.open_until is not None:
            self._begin_trial(circuit, call, circuit.open_until)
        try:
            result = await proceed(call)
        except Failure as failure:
            if _is_the_tools_fault(call, failure):
                self._failed(circuit, call, failure)
            elif failure.execution is FINISHED:
                _worked(circuit, call)
            raise
        else:
            if circuit.causes:
                _worked(circuit, call)
            return result
        finally:
            if circuit.trial is call:
                circuit.trial = None

    def _begin_trial(self, circuit: Circuit, call: Call, open_until: float) -> None:
        # Other arguments get the first turn, or one bad input could fail every trial.
        if circuit.suspect and circuit.suspect == _input_of(call):
            open_until += self._pause
        wait = open_until - time.monotonic()
        if circuit.trial:
            wait = max(wait, min(circuit.trial.remaining, self._pause), 0.01)
        if wait > 0:
            raise Failure(ErrorCode.CIRCUIT_OPEN, retry_after=wait)
        circuit.trial = call

    def _failed(self, circuit: Circuit, call: Call, failure: Failure) -> None:
        cause = _input_of(call) if _may_be_the_input(call, failure) else failure.error_id.encode()
        if circuit.trial is call:
            circuit.suspect = cause
        elif circuit.open_until is not None or failure.incident in circuit.incidents:
            return
        else:
            if failure.incident:
                circuit.incidents = [*circuit.incidents, failure.incident][-_REMEMBERED_INCIDENTS:]
            circuit.causes.add(cause)
            if len(circuit.causes) < self._failures:
                return
        circuit.open_until = time.monotonic() + self._pause
        log.warning("circuit opened", tool=call.tool.name, seconds=self._pause)


def _may_be_the_input(call: Call, failure: Failure) -> bool:
    if failure.code is ErrorCode.UPSTREAM_UNAVAILABLE and failure.execution is NOT_STARTED:
        return False
    # A tool that takes no arguments has no other input to be kept open for.
    schema = call.tool.contract.input_schema
    takes_none = call.valid_arguments == b"{}" and not schema.get("properties")
    return not (takes_none and failure.code in _OUTAGES)


def _input_of(call: Call) -> bytes:
    # Its time may be up, so very long arguments are taken as they are.
    return fingerprints.of_short_call(call) or fingerprints.digest(call.valid_arguments or b"")


def _worked(circuit: Circuit, call: Call) -> None:
    if circuit.trial is call:
        circuit.open_until, circuit.suspect = None, b""
        log.info("circuit closed", tool=call.tool.name)
    if circuit.open_until is None:
        circuit.causes.clear()


def _is_the_tools_fault(call: Call, failure: Failure) -> bool:
    if failure.fault is not SYSTEM:
        return False
    if failure.code is ErrorCode.OVERLOADED:
        return failure.execution is not NOT_STARTED
    if failure.code is ErrorCode.DEADLINE_EXCEEDED:
        share = _FAIR_SHARE_IF_HURRIED if call.hurried else _FAIR_SHARE
        given = 0 if call.started is None else call.deadline - call.started
        return given >= share * call.tool.settings.timeout
    return True
