"""What the front notes of a call, and how a side process turns such notes into lines."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from operator import itemgetter
from typing import TYPE_CHECKING, Any, get_args

from toolcar.core.tool import Contract, ReadOptions, Repair
from toolcar.recording.format import OK, CallRecord, Unread, encode_lines
from toolcar.recording.outcomes import Ending, Sample, count_tokens, mends

if TYPE_CHECKING:
    from toolcar.recording.record.redaction.redactor import Redactor


@dataclass(eq=False)
class Subject:
    """A tool of one load, by a number that this sidecar gives to no other."""

    name: str
    number: int


# What a side process needs to redact a tool's calls: its contract and options, and the key.
Introduction = tuple[Contract, ReadOptions, bytes]
# A contract can outweigh a whole batch, so a side process is sent it once, and remembers.
_redactors: dict[int, "Redactor"] = {}
_MOST_REDACTORS = 2048

# The front lays notes end to end in one list: an object for each would keep its collector busy.
Note = tuple[
    Subject | None,
    str | bytes | Unread,  # the arguments
    dict[str, Any] | None,  # the hidden values, by field
    bool,  # whether the contract found them valid
    Sequence[Repair],
    Ending | None,
    float,  # received
    float | None,  # started
    float,  # ended
    Sample | None,  # the result
    Sample | None,  # the whole result, if that was shortened
]
NOTE_FIELDS = len(get_args(Note))
_results = itemgetter(-2, -1)


def subjects_in(fields: list[Any]) -> set[Subject]:
    return set(fields[::NOTE_FIELDS]) - {None}


def calls_in(fields: list[Any]) -> int:
    extra = sum(field.calls - 1 for field in fields if isinstance(field, Ending))
    return len(fields) // NOTE_FIELDS + extra


def write_lines(
    fields: list[Any], clock_offset: float, introductions: Mapping[int, Introduction]
) -> bytes | None:
    """One line for each note, or None if its subjects must be introduced.

    `clock_offset` turns monotonic times into Unix times.
    """
    if introductions:
        _remember(introductions)
    elif any(subject.number not in _redactors for subject in subjects_in(fields)):
        return None
    notes: list[Note] = list(zip(*[iter(fields)] * NOTE_FIELDS, strict=True))
    counts = iter(count_tokens([*filter(None, chain.from_iterable(map(_results, notes)))]))
    records = []
    for note in notes:
        subject, sent, hidden, valid, repairs, ending, received, started, ended, shown, whole = note
        redactor = _redactors[subject.number] if subject else None
        record = CallRecord(
            subject.name if subject else "",
            OK,
            int((ended + clock_offset) * 1e3),
            int((ended - received) * 1e6),
            None if started is None else int((ended - started) * 1e6),
        )
        if shown:
            record.tokens_after = next(counts)
            record.tokens_before = next(counts) if whole else record.tokens_after
        if isinstance(sent, Unread):
            record.unread = sent
        elif redactor:
            try:
                redactor.redact(record, sent, hidden, valid and not repairs)
            except Exception:  # One odd call must not cost the whole batch.
                record.unread, record.verdict_lost = Unread("unredacted", len(sent)), True
        if repairs and redactor:
            record.repairs = mends(repairs, redactor.vocabulary)
        if ending:
            ending.write_to(record, redactor.vocabulary if redactor else None)
            # Such a rule is the tool's own code, which cannot be asked about a stand-in.
            record.verdict_lost |= ending.by_own_check
        records.append(record)
    return encode_lines(records)


def _remember(introductions: Mapping[int, Introduction]) -> None:
    from toolcar.recording.record.redaction.redactor import Redactor

    if len(_redactors) > _MOST_REDACTORS:
        _redactors.clear()
    for number in introductions.keys() - _redactors.keys():
        _redactors[number] = Redactor(*introductions[number])
