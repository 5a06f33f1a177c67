"""What a recording says of how a call ended, be it live or in a replay."""

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple, get_args

from toolcar.core import tokens
from toolcar.core.call import Call
from toolcar.core.codes import MEANINGS, ErrorCode
from toolcar.core.failure import Failure, Violation
from toolcar.core.tool import Repair
from toolcar.recording.format import Breach, CallRecord, Mend
from toolcar.recording.paths import Vocabulary

# Of a longer result, the tokens of this much are counted and scaled up.
SAMPLE_BYTES = 32 * 1024

# A result, or else its beginning and its whole length.
Sample = bytes | tuple[bytes, int]


class Ending(NamedTuple):
    """A failure, less its message. Its violations and suggestions may still hold data."""

    code: ErrorCode
    reason: str
    violations: tuple[Violation, ...]
    suggestions: tuple[str, ...]
    # The contract let the arguments pass, so what is said of them is the executor's word.
    after_reading: bool
    # How many calls ended with this one failure.
    calls: int

    @classmethod
    def of(cls, call: Call, failure: Failure) -> "Ending":
        # A handler may give any text as its reason.
        declared = call.resolved and failure.reason in call.tool.reasons
        return cls(
            failure.code,
            failure.reason if declared else "",
            tuple(failure.violations),
            tuple(failure.suggestions),
            call.valid_arguments is not None,
            call.count,
        )

    @property
    def by_own_check(self) -> bool:
        """The tool itself refused the arguments, as with a Pydantic validator."""
        refused = bool(self.violations) or self.code is ErrorCode.MISSING_CONTEXT
        return self.after_reading and refused

    def write_to(self, record: CallRecord, vocabulary: Vocabulary | None) -> None:
        """Without a vocabulary no tool was found, and the suggestions are the catalog's."""
        record.code, record.reason, record.count = self.code.name, self.reason, self.calls
        record.fault = MEANINGS[self.code].fault.name
        if vocabulary is None:
            record.near = self.suggestions
            return
        record.near = tuple(name for name in self.suggestions if name in vocabulary.names)
        violations: Iterable[Violation] = self.violations
        if self.after_reading:
            known = _pydantic_rules()
            violations = (v if v.rule in known else v._replace(rule="custom") for v in violations)
        record.violations = breaches(violations, vocabulary)


def breaches(violations: Iterable[Violation], vocabulary: Vocabulary) -> tuple[Breach, ...]:
    found = set()
    for field, rule, _ in violations:
        if rule == "unknown_key" and not field.endswith("]"):
            # Even if the contract has such a name elsewhere, here it is the model's text.
            field = f"{field.rpartition('.')[0]}[*]"
        found.add(Breach(vocabulary.public(field), rule))
    return tuple(sorted(found))


def mends(repairs: Iterable[Repair], vocabulary: Vocabulary) -> tuple[Mend, ...]:
    return tuple(dict.fromkeys(Mend(kind, vocabulary.public(field)) for kind, field in repairs))


def sample(result: bytes) -> Sample:
    return result if len(result) <= SAMPLE_BYTES else (result[:SAMPLE_BYTES], len(result))


def count_tokens(samples: list[Sample]) -> list[int]:
    counts = tokens.count_each(
        [
            (each if isinstance(each, bytes) else each[0]).decode("utf-8", "ignore")
            for each in samples
        ]
    )
    return [
        count if isinstance(each, bytes) else count * each[1] // SAMPLE_BYTES
        for count, each in zip(counts, samples, strict=True)
    ]


def tokens_in(result: bytes) -> int:
    """As `count_tokens` of its sample, without the cost of setting up a batch."""
    head = result[:SAMPLE_BYTES]
    return tokens.count(head.decode("utf-8", "ignore")) * len(result) // max(len(head), 1)


@cache
def _pydantic_rules() -> frozenset[str]:
    from pydantic_core.core_schema import ErrorType

    return frozenset(get_args(ErrorType))
