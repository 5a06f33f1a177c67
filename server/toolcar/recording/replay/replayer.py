"""Runs recorded calls one at a time, so that no outcome depends on the speed of the replay."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import cache

import jiter
from msgspec.structs import replace

from toolcar.core.call import Call, Caller, Outcome, Proceed
from toolcar.core.codes import ErrorCode
from toolcar.core.failure import Failure
from toolcar.core.tool import Tool
from toolcar.recording import paths, typed
from toolcar.recording.format import OK, CallRecord
from toolcar.recording.outcomes import Ending, mends, tokens_in

# These are about a key's presence or a value's type, which a recording keeps as they were.
_NOT_ABOUT_VALUES = {"required", "unknown_key", "type", "oneof"}


class HoldBack:
    """The last guard: ends the valid calls of tools that must not run."""

    def __init__(self, allowed: Collection[str]) -> None:
        self.allowed = allowed
        self.rehearsing = False

    def __call__(self, call: Call, proceed: Proceed) -> Awaitable[bytes]:
        if call.tool.side_effect_free or (call.tool.name in self.allowed and not self.rehearsing):
            return proceed(call)
        raise _HeldBack(ErrorCode.CANCELLED)


class _HeldBack(Failure):
    pass


@dataclass
class Replayer:
    tools: Mapping[str, Tool]
    # Runs a call through a pipeline whose last guard is `hold_back`, once a worker is ready.
    run: Callable[[Call], Awaitable[Outcome]]
    hold_back: HoldBack
    # Real values for hidden fields, by source, in place of their stand-ins.
    hidden: Mapping[str, str]
    _warm: set[str] = field(default_factory=set)
    _next_start: dict[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._scopes = frozenset().union(*(tool.settings.scopes for tool in self.tools.values()))
        self._vocabulary = cache(lambda tool: paths.Vocabulary(tool.contract.whole_schema))

    async def replay(self, recorded: CallRecord, safe: Collection[str]) -> CallRecord:
        """`safe` has the fields whose real values were recorded."""
        if recorded.unread or not recorded.arguments:
            return replace(recorded, total_us=0, run_us=None, not_run="unread")
        if recorded.tool not in self._warm:
            await self._warm_up(recorded)
        call, outcome = await self._send(recorded)
        return self._record(recorded, call, outcome, safe)

    async def _warm_up(self, recorded: CallRecord) -> None:
        """A tool's first run pays for its connections and lazy imports, so it does not count."""
        self.hold_back.rehearsing = True
        call, _ = await self._send(recorded)
        self.hold_back.rehearsing = False
        if call.valid_arguments is not None:
            self._warm.add(recorded.tool)

    async def _send(self, recorded: CallRecord) -> tuple[Call, Outcome]:
        tool, text = self.tools.get(recorded.tool), bytes(recorded.arguments)
        message = None
        if recorded.typed and tool:
            message = typed.to_message(tool.contract, jiter.from_json(text))
        sources: dict[str, dict[str, str]] = {"context": {}, "claims": {}}
        for source, value in {**(recorded.hidden or {}), **self.hidden}.items():
            origin, _, key = source.partition(".")
            sources.setdefault(origin, {})[key] = value
        # The service behind a tool has the same quota in a replay.
        if (pause := self._next_start.get(recorded.tool, 0) - time.monotonic()) > 0:
            await asyncio.sleep(pause)
        call = Call(
            recorded.tool,
            text.decode(errors="replace") if message is None else message,
            context=sources["context"],
            caller=Caller(scopes=self._scopes, claims=sources["claims"]),
        )
        outcome = await self.run(call)
        if tool and tool.settings.rate_limit and call.started is not None:
            self._next_start[tool.name] = call.started + 1 / tool.settings.rate_limit
        return call, outcome

    def _record(
        self, recorded: CallRecord, call: Call, outcome: Outcome, safe: Collection[str]
    ) -> CallRecord:
        ended = time.monotonic()
        record = CallRecord(
            recorded.tool,
            OK,
            int(time.time() * 1e3),
            int((ended - call.received) * 1e6),
            None if call.started is None else int((ended - call.started) * 1e6),
            arguments=recorded.arguments,
            hidden=recorded.hidden,
            typed=recorded.typed,
            repairs=recorded.repairs,
            verdict_lost=recorded.verdict_lost,
            safe=tuple(safe),
        )
        vocabulary = self._vocabulary(call.tool) if call.resolved else None
        if vocabulary:
            fresh = mends(call.repairs, vocabulary)
            record.repairs = tuple(dict.fromkeys((*recorded.repairs, *fresh)))
        if isinstance(outcome.failure, _HeldBack):
            record.not_run = "side_effects"
        elif outcome.failure:
            ending = Ending.of(call, outcome.failure)
            ending.write_to(record, vocabulary)
            _mark_stand_ins(record, safe)
            # The tool's own code could not be asked when the stand-ins were drawn.
            record.verdict_lost |= ending.by_own_check and _blames_stand_in(record, self.hidden)
        elif not call.typed:
            record.tokens_after = tokens_in(outcome.content)
            whole = call.whole_result
            record.tokens_before = tokens_in(whole) if whole else record.tokens_after
        return record


def _blames_stand_in(record: CallRecord, given: Collection[str]) -> bool:
    if record.code == ErrorCode.MISSING_CONTEXT.name:
        return any(source not in given for source in record.hidden or ())
    return any(breach.stand_in for breach in record.violations)


def _mark_stand_ins(record: CallRecord, safe: Collection[str]) -> None:
    arguments = jiter.from_json(bytes(record.arguments)) if record.violations else None
    record.violations = tuple(
        replace(breach, stand_in=True)
        if breach.rule not in _NOT_ABOUT_VALUES
        and paths.holds_stand_in(arguments, breach.field, safe)
        else breach
        for breach in record.violations
    )
