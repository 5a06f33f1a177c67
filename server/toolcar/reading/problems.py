"""What is wrong with a call, where it is, and the refusal that says so."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from toolcar.core.codes import MEANINGS, ErrorCode
from toolcar.core.failure import MAX_VIOLATIONS, Failure, Violation, field_path

Path = tuple[str | int, ...]


class Problem(NamedTuple):
    # The real location, which may hold data. Only `violation.field` is safe to show.
    path: Path
    violation: Violation
    code: ErrorCode = ErrorCode.INVALID_ARGUMENTS
    suggestions: tuple[str, ...] = ()


class Place(NamedTuple):
    """A location in the arguments, both as it is and as it may be shown."""

    path: Path = ()
    shown: tuple[str | int | None, ...] = ()
    code: ErrorCode = ErrorCode.INVALID_ARGUMENTS

    def child(self, step: str | int, *, named: bool = True, code: ErrorCode | None = None) -> Place:
        return Place((*self.path, step), (*self.shown, step if named else None), code or self.code)

    def problem(self, rule: str, message: str, suggestions: Sequence[str] = ()) -> Problem:
        violation = Violation(field_path(self.shown), rule, message)
        return Problem(self.path, violation, self.code, tuple(suggestions))


def refusal(problems: Sequence[Problem]) -> Failure:
    """One failure that lists every problem, so that the model can fix them in one try."""
    general = ErrorCode.INVALID_ARGUMENTS
    code = next((problem.code for problem in problems if problem.code != general), general)
    message = MEANINGS[code].message
    if len(problems) > MAX_VIOLATIONS:
        message += " There are more violations than are listed."
    listed = problems[:MAX_VIOLATIONS]
    return Failure(
        code,
        message,
        violations=list(dict.fromkeys(problem.violation for problem in listed)),
        suggestions=list(dict.fromkeys(name for problem in listed for name in problem.suggestions)),
    )
