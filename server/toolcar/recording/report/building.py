"""Decides what a set of files can be asked, and reads each of them once."""

import contextlib
import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from toolcar.core.failure import SetupError
from toolcar.recording.files import Recording, open_recording
from toolcar.recording.report.comparison import Comparison, compare
from toolcar.recording.report.summary import Summary, Tally


class Criteria(NamedTuple):
    target: float
    quotas: Mapping[str, float]
    max_slowdown: float
    max_token_growth: float


class Report(Struct, kw_only=True):
    """As it is, this is the output of `--json`."""

    version: int = 1
    kind: str
    files: list[str]
    dropped: int
    damaged_lines: int
    # In a comparison, of the later replay.
    summary: Summary
    comparison: Comparison | None


def build_report(files: Sequence[Path], criteria: Criteria) -> Report:
    """Live recordings are added up, and two replays are compared. Raises SetupError."""
    tally, comparison = Tally(), None
    with contextlib.ExitStack() as stack:
        recordings = [stack.enter_context(open_recording(file)) for file in files]
        if _is_comparison(recordings):
            before, after = recordings
            limits = criteria.max_slowdown, criteria.max_token_growth
            comparison, recordings = compare(before, after, tally.add, *limits), [after]
        else:
            for recording in recordings:
                for call in recording.calls():
                    tally.add(call)
    by_age = sorted(recordings, key=lambda recording: recording.header.created)
    tools = {name: info for recording in by_age for name, info in recording.tools.items()}
    for name in criteria.quotas.keys() - tools.keys():
        raise SetupError(f"--quota {name}: the recording has no such tool.")
    return Report(
        kind=recordings[0].header.kind,
        files=[bytes(file).decode(errors="replace") for file in files],
        dropped=sum(recording.dropped for recording in recordings),
        damaged_lines=sum(recording.damaged for recording in recordings),
        summary=tally.summary(tools, criteria.target, criteria.quotas),
        comparison=comparison,
    )


def _is_comparison(recordings: Sequence[Recording]) -> bool:
    live = [recording.path for recording in recordings if recording.header.kind == "live"]
    replays = [recording.path for recording in recordings if recording.header.kind == "replay"]
    if live and replays:
        raise SetupError(
            f"{live[0]} is a live recording and {replays[0]} is a replay. Stand-ins match no real"
            " rows, so a replay is compared only with a replay: run `toolcar replay` on the folder"
            " before the change and after it."
        )
    for one, other in itertools.combinations(live, 2):
        if one.samefile(other):
            raise SetupError(f"{other} is given twice, and its calls would count twice.")
    if len(replays) > 2:
        raise SetupError("Give two replays: the one before the change, and the one after it.")
    return len(replays) == 2
