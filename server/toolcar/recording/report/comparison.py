"""Sets two replays of one recording side by side, call by call."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from typing import Any

import msgspec
from msgspec import Struct

from toolcar.core.failure import SetupError
from toolcar.recording.files import Recording
from toolcar.recording.format import OK, Breach, CallRecord, Header
from toolcar.recording.report.blind_spots import BlindSpot, BlindSpots
from toolcar.recording.report.latency import CUT_SHORT, Estimate, Latencies

# A smaller shift, or one in fewer calls, may be the machine's doing.
_NOISE_MS = 20
_CALLS_NEEDED = {"p50": 5, "p95": 100}
# A fresh id or time in a result may cost this many more.
_NOISE_TOKENS = 20
_SYSTEM = "FAULT_SYSTEM"


class Verdict(Struct, frozen=True):
    code: str
    reason: str
    violations: tuple[Breach, ...]


class Change(Struct):
    tool: str
    before: Verdict
    after: Verdict
    regression: bool
    # Their stand-ins were not judged as the real calls were, so they prove nothing.
    verdict_lost: bool
    # Each call's position among the recording's `call` lines, from 1.
    calls: list[int]


class Shift(Struct):
    """Over the calls that ran in both replays. Each pair is before and after."""

    tool: str
    calls: int
    latency: dict[str, tuple[Estimate, Estimate]]
    tokens: tuple[int, int]


class Difference(Struct):
    what: str
    before: Any
    after: Any


class Comparison(Struct):
    regressions: list[str]
    # Each may hide a regression.
    cannot_judge: list[BlindSpot]
    changes: list[Change]
    shifts: list[Shift]
    environment: list[Difference]

    @property
    def passed(self) -> bool:
        return not self.regressions and not self.cannot_judge


class _Pairs:
    def __init__(self) -> None:
        self.before, self.after = Latencies(), Latencies()
        self.tokens_before = self.tokens_after = 0


def compare(
    before: Recording,
    after: Recording,
    on_call: Callable[[CallRecord], None],
    max_slowdown: float,
    max_token_growth: float,
) -> Comparison:
    """`on_call` sees each call of `after`."""
    changed: defaultdict[tuple[str, Verdict, Verdict, bool, bool], list[int]] = defaultdict(list)
    pairs: defaultdict[str, _Pairs] = defaultdict(_Pairs)
    blind_spots = BlindSpots(before.header, after.header)
    unmatched = 0
    for number, (old, new) in enumerate(itertools.zip_longest(before.calls(), after.calls()), 1):
        if old and new:
            # What passed before the change is refused because of the change.
            new.verdict_lost = old.verdict_lost
        if new:
            on_call(new)
        if not (old and new):
            unmatched += (old or new).count
            continue
        if old.tool != new.tool or old.arguments != new.arguments:
            raise SetupError(
                f"{before.path} and {after.path} are not replays of one recording: they differ"
                f" in call {number}. Replay the same file before and after the change."
            )
        blind_spots.add(old, new)
        if _held_back_but_ran(old, new) or _held_back_but_ran(new, old):
            continue
        if (old.code, old.reason, old.violations) != (new.code, new.reason, new.violations):
            # No argument excuses a system fault.
            excused = new.verdict_lost and new.fault != _SYSTEM
            worse = _badness(new) > _badness(old) and not excused
            changed[new.tool, _verdict(old), _verdict(new), worse, new.verdict_lost].append(number)
        if old.run_us is not None and new.run_us is not None:
            pair = pairs[new.tool]
            pair.before.add(old.total_us, cut_short=old.code in CUT_SHORT)
            pair.after.add(new.total_us, cut_short=new.code in CUT_SHORT)
            if old.code == new.code:
                pair.tokens_before += old.tokens_after
                pair.tokens_after += new.tokens_after
    changes = [Change(*key, calls) for key, calls in changed.items()]
    changes.sort(key=lambda change: (not change.regression, -len(change.calls)))
    shifts = [_shift(tool, pair) for tool, pair in sorted(pairs.items())]
    regressions = [
        f"{c.tool}: {len(c.calls):,} call(s) went from {c.before.code} to {c.after.code}"
        for c in changes
        if c.regression
    ]
    regressions += [text for s in shifts for text in _excesses(s, max_slowdown, max_token_growth)]
    if unmatched:
        regressions.append(f"{unmatched:,} call(s) are in only one replay, and were not compared")
    environment = _differences(before.header, after.header)
    return Comparison(regressions, blind_spots.found(), changes, shifts, environment)


def _held_back_but_ran(one: CallRecord, other: CallRecord) -> bool:
    """Then both were found valid, and there is no more to compare."""
    return one.not_run == "side_effects" and other.run_us is not None


def _verdict(call: CallRecord) -> Verdict:
    return Verdict(call.code, call.reason, call.violations)


def _badness(call: CallRecord) -> int:
    if call.code == OK:
        return 0
    if call.fault == _SYSTEM:
        return 3
    # Stand-ins match no rows, so a tool's own "not found" is as far as many calls can get.
    return 1 if call.code in ("RESOURCE_NOT_FOUND", "REJECTED") and not call.violations else 2


def _shift(tool: str, pair: _Pairs) -> Shift:
    latency = {
        f"p{n}": (pair.before.percentile(n / 100), pair.after.percentile(n / 100)) for n in (50, 95)
    }
    return Shift(tool, len(pair.after), latency, (pair.tokens_before, pair.tokens_after))


def _excesses(shift: Shift, max_slowdown: float, max_token_growth: float) -> Iterator[str]:
    for name, (old, new) in shift.latency.items():
        allowed = old.ms + max(old.ms * max_slowdown, _NOISE_MS)
        if shift.calls >= _CALLS_NEEDED[name] and new.ms > allowed and not old.at_least:
            yield f"{shift.tool}: {name} went from {old.ms:g} ms to {new.ms:g} ms"
    before, after = shift.tokens
    if after > before + max(before * max_token_growth, _NOISE_TOKENS):
        yield f"{shift.tool}: results grew from {before:,} to {after:,} tokens"


def _differences(before: Header, after: Header) -> list[Difference]:
    shared = before.tools.keys() & after.tools.keys()
    old, new = _facts(before, shared), _facts(after, shared)
    return [
        Difference(what, old.get(what), new.get(what))
        for what in sorted(old.keys() | new.keys())
        if old.get(what) != new.get(what)
    ]


def _facts(header: Header, detailed: Collection[str]) -> dict[str, Any]:
    """Of any tool but the `detailed` ones, only that it is there."""
    groups = {"versions": header.versions, "machine": header.machine, "limits": header.limits}
    groups["tools"] = dict.fromkeys(header.tools, "present")
    for name in detailed:
        described = msgspec.structs.asdict(header.tools[name])
        groups[f"tools.{name}"] = {
            k: v for k, v in described.items() if k not in ("fields", "safe", "schema")
        }
    facts = {f"{group}.{key}": v for group, table in groups.items() for key, v in table.items()}
    return {"protocol": header.protocol, **facts}
