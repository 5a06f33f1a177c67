"""What the front notes of a call, and how a side process turns such notes into lines."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from operator import itemgetter
from typing import TYPE_CHECKING, Any, get_args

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


def write_lines(fields: list[Any], clock_offset: float) -> bytes:
    """One line for each note. `clock_offset` turns monotonic times into Unix times."""
    notes: list[Note] = list(zip(*[iter(fields)] * NOTE_FIELDS, strict=True))
    counts = iter(count_tokens([*filter(None, chain.from_iterable(map(_results, notes)))]))
    records = []
    for note in notes:
        subject, sent, hidden, valid, repairs, ending, received, started, ended, shown, whole = note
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
        elif subject:
            try:
                subject.redactor.redact(record, sent, hidden, valid and not repairs)
            except Exception:  # One odd call must not cost the whole batch.
                record.unread, record.verdict_lost = Unread("unredacted", len(sent)), True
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
