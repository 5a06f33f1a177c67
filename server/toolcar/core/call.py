"""One tool call, from its arrival to its outcome."""

from __future__ import annotations

import asyncio
import math
import re
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any, Protocol, TypeVar

from toolcar.core.codes import NOT_STARTED, UNKNOWN, ErrorCode
from toolcar.core.failure import Failure
from toolcar.core.tool import Repair, Tool

T = TypeVar("T")

# The pipeline is a chain of steps. A step returns the result of `proceed`, or one of its own,
# or raises Failure. One that does not apply returns `proceed(call)` unawaited, at no cost.
Proceed = Callable[["Call"], Awaitable[bytes]]
Step = Callable[["Call", Proceed], Awaitable[bytes]]

_TRACEPARENT = re.compile(r"[0-9a-f]{2}-([0-9a-f]{32})-[0-9a-f]{16}-")
_EMPTY: Mapping[str, Any] = MappingProxyType({})


@dataclass(frozen=True, slots=True)
class Caller:
    """Who is calling, as far as the front has verified it."""

    id: str = ""
    scopes: frozenset[str] = frozenset()
    claims: Mapping[str, Any] = field(default_factory=dict)
    # When its credentials stop being valid, on the `time.time` clock.
    expires: float = math.inf

    def may_use(self, tool: Tool) -> bool:
        return tool.settings.scopes <= self.scopes


ANONYMOUS = Caller()

# Takes a request's `authorization` header and its verified client certificate in PEM form,
# either of which may be empty. Raises Failure if they identify nobody.
Identify = Callable[[str, bytes], Awaitable[Caller]]


@dataclass(slots=True, eq=False)
class Call:
    # As the front received it. All text here is untrusted and stays out of logs and telemetry,
    # except ids whose form has been checked: `trace_id`, and a span's call id and run id.
    name: str
    # The model's text, or the serialized request of a typed rpc.
    arguments: str | bytes
    call_id: str = ""
    run_id: str = ""
    idempotency_key: str = ""
    context: Mapping[str, str] = field(default_factory=lambda: _EMPTY)
    caller: Caller = ANONYMOUS
    traceparent: str = ""
    tracestate: str = ""
    # Shared by the calls of one batch or turn, which are one attempt of the model.
    batch_id: str = ""
    # The front knows already that the call must not run, as when its turn was cut off.
    refusal: Failure | None = None
    # How many calls it speaks for. Under overload, a front refuses many with one answer.
    count: int = 1
    # Times are on the `time.monotonic` clock. The deadline is the caller's until the tool is
    # known, and from then on the earlier of the two.
    received: float = field(default_factory=time.monotonic)
    deadline: float = math.inf

    # Filled in on the way.
    tool: Tool = field(init=False, repr=False)
    # Whether `tool` is set: the name may match none.
    resolved: bool = False
    # The deadline is the caller's, and earlier than the tool's own.
    hurried: bool = False
    # The arguments as JSON, with defaults and hidden fields, once they are known to be valid.
    valid_arguments: bytes | None = None
    repairs: Sequence[Repair] = ()
    # Names the run in the state store, once a guard has needed it.
    run_key: str = ""
    # When the executor began the work itself.
    started: float | None = None
    # The whole result, if the one for the model was shortened.
    whole_result: bytes | None = None
    cancelled: bool = False
    _waiting: asyncio.Future[Any] | None = None

    @property
    def typed(self) -> bool:
        return isinstance(self.arguments, bytes)

    @property
    def awaits_reading(self) -> bool:
        return self.resolved and self.valid_arguments is None

    @property
    def trace_id(self) -> str:
        found = _TRACEPARENT.match(self.traceparent)
        return found[1] if found else ""

    @property
    def remaining(self) -> float:
        return self.deadline - time.monotonic()

    def is_too_late(self, seconds_needed: float) -> bool:
        """Whether it has queued away its time, and is better refused than started and cut short."""
        now = time.monotonic()
        return self.deadline - now <= min(now - self.received, seconds_needed)

    def look_up(self, source: str) -> Any:
        """The value of a hidden field's source, such as "claims.sub"; None if it is absent."""
        origin, _, key = source.partition(".")
        return (self.context if origin == "context" else self.caller.claims).get(key)

    def cancel(self) -> None:
        """The caller has gone. A started call with side effects runs on to its deadline."""
        if self.started is None or self.tool.side_effect_free:
            self.cancelled = True
            self._interrupt()

    async def wait(self, future: asyncio.Future[T]) -> T:
        """Await a future or task of this call's own, for as long as the call is wanted.

        At the deadline, or on `cancel`, it is cancelled and `interruption()` is raised.
        """
        self._waiting = future
        timer = future.get_loop().call_later(max(self.remaining, 0), self._interrupt)
        if self.cancelled:
            self._interrupt()
        try:
            return await future
        except asyncio.CancelledError:
            if self._waiting is future:
                raise
            raise self.interruption() from None
        finally:
            timer.cancel()
            self._waiting = None

    def interruption(self) -> Failure:
        """The failure of a call that was cancelled or has reached its deadline."""
        if self.cancelled:
            execution = NOT_STARTED if self.started is None else UNKNOWN
            return Failure(ErrorCode.CANCELLED, execution=execution)
        setting = (
            "the request's timeout or the gRPC deadline"
            if self.hurried
            else f"`timeout` in [tools.{self.tool.name}] of toolcar.toml"
        )
        log = {"hint": f"to allow more than {self.deadline - self.received:.3g} s, raise {setting}"}
        if self.started is None:
            return Failure(ErrorCode.OVERLOADED, "The tool could not be started in time.", log=log)
        return Failure(ErrorCode.DEADLINE_EXCEEDED, execution=UNKNOWN, log=log)

    def _interrupt(self) -> None:
        if self._waiting is not None and self._waiting.cancel():
            self._waiting = None


@dataclass(slots=True)
class Outcome:
    # The JSON for the model: the result, or the error with what to do next.
    # For a typed rpc that succeeded, its serialized response.
    content: bytes
    failure: Failure | None = None
    fallback_reply: str = ""


class Offload(Protocol):
    """Runs a picklable, pure function in another process, within the call's deadline."""

    async def __call__(self, call: Call, function: Callable[..., T], *arguments: Any) -> T: ...
