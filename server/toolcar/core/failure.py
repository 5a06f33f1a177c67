"""A failed call, as it travels through the sidecar."""

import contextlib
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from toolcar.core.codes import MEANINGS, NOT_STARTED, ErrorCode, Execution, Fault, NextAction

# Enough for any honest mistake; a list with thousands of bad items must not fill the prompt.
MAX_VIOLATIONS = 50

_SHORT_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z_-]{0,29}[0-9]{0,2}")


class Violation(NamedTuple):
    field: str
    rule: str
    message: str


@dataclass(eq=False)
class Failure(Exception):
    """Raised by any step or executor. No part of it may hold a value or an exception's text."""

    code: ErrorCode
    message: str = ""
    execution: Execution = NOT_STARTED
    violations: Sequence[Violation] = ()
    reason: str = ""
    suggestions: Sequence[str] = ()
    retries_left: int | None = None
    retry_after: float | None = None
    # Fields for the log line alone, such as a stack or the setting to raise.
    log: dict[str, Any] = field(default_factory=dict)
    # Shared by failures that have one cause, such as the calls of one dead worker.
    incident: str = ""
    error_id: str = field(default_factory=lambda: os.urandom(8).hex())

    def __post_init__(self) -> None:
        self.message = self.message or MEANINGS[self.code].message

    def __reduce__(self) -> tuple[Any, ...]:
        return Failure, (self.code,), vars(self)

    @property
    def fault(self) -> Fault:
        return MEANINGS[self.code].fault

    @property
    def next_action(self) -> NextAction:
        return MEANINGS[self.code].next_action


class SetupError(Exception):
    """A mistake in the tool folder or the settings. The text says where, and the remedy."""


@contextlib.contextmanager
def needing_extra(extra: str, feature: str) -> Iterator[None]:
    """Around the import of what only some users install."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise SetupError(
            f"{feature} needs the module `{error.name}`. Install toolcar with its `{extra}` extra,"
            f" as in `pip install '.[{extra}]'`."
        ) from None


def nameable(key: str) -> bool:
    """Whether a key that the contract does not know is plain enough to repeat to the model."""
    return _SHORT_IDENTIFIER.fullmatch(key) is not None


def field_path(steps: Iterable[str | int | None]) -> str:
    """Write a path such as `items[2].sku`. None stands for a key that is data: `labels[*]`."""
    return "".join(
        f".{step}" if isinstance(step, str) else f"[{'*' if step is None else step}]"
        for step in steps
    ).removeprefix(".")
