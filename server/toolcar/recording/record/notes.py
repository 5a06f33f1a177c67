"""What the front notes of a call, and how a side process turns such notes into lines."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from toolcar.core.codes import ErrorCode
from toolcar.core.tool import Contract, ReadOptions, Repair
from toolcar.recording.format import OK, CallRecord, Unread, encode_lines
from toolcar.recording.outcomes import Ending, Sample, count_tokens

if TYPE_CHECKING:
    from toolcar.recording.record.redaction.redactor import Redactor


@dataclass(eq=False)
class Subject:
    """A tool, as far as redaction needs it. A batch carries each one once."""

    name: str
    contract: Contract
    options: ReadOptions
    key: bytes

    @cached_property
    def redactor(self) -> "Redactor":
        from toolcar.recording.record.redaction.redactor import redactor_for

        return redactor_for(self.contract, self.options, self.key)


# A plain tuple is several times quicker to make and to pickle than any class.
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


def write_lines(notes: list[Note], clock_offset: float) -> bytes:
    """One line for each note. `clock_offset` turns monotonic times into Unix times."""
    counts = iter(count_tokens([sample for note in notes for sample in note[-2:] if sample]))
    records = []
    for note in notes:
        subject, arguments, hidden, valid, repairs, ending, received, started, ended, *_ = note
        record = CallRecord(
            subject.name if subject else "",
            OK,
            int((ended + clock_offset) * 1e3),
            int((ended - received) * 1e6),
            None if started is None else int((ended - started) * 1e6),
        )
        if note[-2]:
            record.tokens_after = next(counts)
            record.tokens_before = next(counts) if note[-1] else record.tokens_after
        if isinstance(arguments, Unread):
            record.unread = arguments
        elif subject:
            try:
                subject.redactor.redact(record, arguments, hidden, valid and not repairs)
            except Exception:  # One odd call must not cost the whole batch.
                record.unread, record.verdict_lost = Unread("unredacted", len(arguments)), True
        if repairs and subject:
            public = subject.redactor.vocabulary.public
            record.repairs = tuple(dict.fromkeys((kind, public(at)) for kind, at in repairs))
        if ending:
            ending.write_to(record, subject.redactor.vocabulary if subject else None)
            # Such a rule is the tool's own code, which cannot be asked about a stand-in.
            record.verdict_lost |= ending.after_reading and (
                bool(ending.violations) or ending.code is ErrorCode.MISSING_CONTEXT
            )
        records.append(record)
    return encode_lines(records)
