"""Keeps the parsing of a large folder from holding up calls during a reload."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from toolcar.context.jobs import Jobs
from toolcar.core.call import Offload
from toolcar.core.failure import Failure, SetupError

T = TypeVar("T")

# protoc and Python's own parser keep the interpreter's lock, for up to 50 ms with this much.
_MOST_BYTES_IN_A_THREAD = 32 * 1024


async def parse(
    parser: Callable[[dict[str, bytes]], T], sources: dict[str, bytes], offload: Offload
) -> T:
    """Raises SetupError."""
    if sum(map(len, sources.values())) <= _MOST_BYTES_IN_A_THREAD:
        return await asyncio.to_thread(parser, sources)
    try:
        outcome: T | SetupError = await Jobs(offload).run(_result_or_mistake, parser, sources)
    except Failure as failure:
        raise SetupError(f"The folder's files could not be parsed: {failure.code.name}.") from None
    if isinstance(outcome, SetupError):
        raise outcome
    return outcome


def _result_or_mistake(
    parser: Callable[[dict[str, bytes]], T], sources: dict[str, bytes]
) -> T | SetupError:
    """A side process reports what is raised in it without the text."""
    try:
        return parser(sources)
    except SetupError as mistake:
        return mistake
