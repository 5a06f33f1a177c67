"""The pipeline's own steps, in the order in which a call meets them."""

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, cast

from toolcar.core import redaction
from toolcar.core.call import Call, Proceed
from toolcar.core.codes import NOT_STARTED, UNKNOWN, ErrorCode
from toolcar.core.failure import Failure
from toolcar.core.settings import MIB, Limits
from toolcar.core.tool import Contract, NotQuick, ReadOptions, Repair, TypedContract
from toolcar.pipeline.catalog import Catalog
from toolcar.pipeline.pacing import MEDIUM_BYTES, SMALL_BYTES, TINY_BYTES, Pacer
from toolcar.providers import with_real_keys

# One tool's unanswered calls may hold as much as this many calls of the largest size.
_LARGEST_PENDING = 128
# A message can hold this many times the work of JSON of its length.
_TYPED_DENSITY = 8


async def contain(call: Call, proceed: Proceed) -> bytes:
    """Turn a fault of the sidecar itself into a Failure, whose text leaks nothing."""
    try:
        return await proceed(call)
    except (Failure, asyncio.CancelledError, GeneratorExit):
        raise
    except BaseException as error:  # A panic in a Rust library is not an Exception.
        execution = NOT_STARTED if call.started is None else UNKNOWN
        log = redaction.describe(error)
        raise Failure(ErrorCode.EXECUTION_FAILED, execution=execution, log=log) from None


class Admit:
    """Finds the tool, fixes the deadline, and refuses a call for which there is no room."""

    def __init__(self, catalog: Callable[[], Catalog], limits: Limits, *, repair: bool) -> None:
        self._catalog = catalog
        self._limits = limits
        self._repair = repair
        self._pending: defaultdict[str, int] = defaultdict(int)
        self._pending_bytes: defaultdict[str, int] = defaultdict(int)

    async def __call__(self, call: Call, proceed: Proceed) -> bytes:
        tool, repair = self._catalog().find(call.name, call.caller, repair=self._repair)
        call.tool, call.resolved = tool, True
        if repair:
            call.repairs = [repair]
        own_deadline = call.received + tool.settings.timeout
        call.hurried = call.deadline < own_deadline
        if not call.hurried:
            call.deadline = own_deadline
        # A character is at most four bytes.
        if 4 * len(call.arguments) > self._limits.max_argument_bytes and self._is_too_long(call):
            message = f"The arguments are over {self._limits.max_argument_bytes} bytes. Send less."
            raise Failure(ErrorCode.ARGUMENTS_TOO_LARGE, message)
        if call.refusal:
            raise call.refusal
        if self._pending[tool.name] >= self._limits.max_pending:
            hint = f"{self._limits.max_pending} calls are pending; for more, raise --max-pending"
            raise Failure(ErrorCode.OVERLOADED, log={"hint": hint})
        self._pending[tool.name] += 1
        try:
            if len(call.arguments) > SMALL_BYTES:
                return await self._hold_large(call, proceed)
            return await proceed(call)
        finally:
            self._pending[tool.name] -= 1

    async def _hold_large(self, call: Call, proceed: Proceed) -> bytes:
        """The count of calls alone would let one tool's queue hold gigabytes."""
        name, size = call.tool.name, len(call.arguments)
        room = _LARGEST_PENDING * max(self._limits.max_argument_bytes, MIB)
        if self._pending_bytes[name] + size > room:
            hint = f"{room >> 20} MiB of arguments are pending"
            raise Failure(ErrorCode.OVERLOADED, log={"hint": hint})
        self._pending_bytes[name] += size
        try:
            return await proceed(call)
        finally:
            self._pending_bytes[name] -= size

    def _is_too_long(self, call: Call) -> bool:
        arguments, limit = call.arguments, self._limits.max_argument_bytes
        if len(arguments) <= limit and isinstance(arguments, str) and not arguments.isascii():
            arguments = arguments.encode(errors="replace")
        return len(arguments) > limit


class Read:
    """Repairs and validates the arguments, and adds the hidden ones."""

    def __init__(
        self, catalog: Callable[[], Catalog], pacer: Pacer, limits: Limits, *, repair: bool
    ) -> None:
        self._catalog = catalog
        self._pacer = pacer
        self._options = {
            level: ReadOptions(repair, level != "IDEMPOTENCY_UNKNOWN", limits.max_depth)
            for level in ("NO_SIDE_EFFECTS", "IDEMPOTENT", "IDEMPOTENCY_UNKNOWN")
        }

    async def __call__(self, call: Call, proceed: Proceed) -> bytes:
        contract, size = call.tool.contract, len(call.arguments)
        if call.typed:
            size *= _TYPED_DENSITY
        hidden = contract.hidden and {k: call.look_up(at) for k, at in contract.hidden.items()}
        options = self._options[call.tool.settings.idempotency_level]
        job = contract, call.arguments, self._catalog().key_aliases(call.tool), hidden
        if size <= TINY_BYTES and not contract.costly:
            call.valid_arguments, repairs = _read(*job, options)
        else:
            call.valid_arguments, repairs = await self._read_paced(call, size, job, options)
        if repairs:
            call.repairs = [*call.repairs, *repairs]
            self._pacer.note_mistake()
        return await proceed(call)

    async def _read_paced(
        self, call: Call, size: int, job: tuple[Any, ...], options: ReadOptions
    ) -> tuple[bytes, list[Repair]]:
        run, costly = self._pacer.run, call.tool.contract.costly
        if SMALL_BYTES < size <= MEDIUM_BYTES and not costly:
            with contextlib.suppress(NotQuick):
                return await run(call, size, size, _read, *job, options._replace(quick=True))
        return await run(call, size, -1 if costly else SMALL_BYTES, _read, *job, options)


class Encode:
    """Turns the result of a typed rpc into its response message."""

    def __init__(self, pacer: Pacer) -> None:
        self._pacer = pacer

    def __call__(self, call: Call, proceed: Proceed) -> Awaitable[bytes]:
        return self._encode(call, proceed) if call.typed else proceed(call)

    async def _encode(self, call: Call, proceed: Proceed) -> bytes:
        result, contract = await proceed(call), cast(TypedContract, call.tool.contract)
        return await self._pacer.run(
            call, len(result), MEDIUM_BYTES, contract.encode_result, result
        )


class Execute:
    """Runs the tool, and checks its result against the rules that shaping does not know."""

    def __init__(self, pacer: Pacer) -> None:
        self._pacer = pacer

    def __call__(self, call: Call) -> Awaitable[bytes]:
        if call.tool.contract.checks_results:
            return self._run_and_check(call)
        return call.tool.executor(call)

    async def _run_and_check(self, call: Call) -> bytes:
        result, contract = await call.tool.executor(call), call.tool.contract
        limit = -1 if contract.costly else 4 * SMALL_BYTES
        await self._pacer.run(call, len(result), limit, contract.check_result, result)
        return result


def _read(
    contract: Contract,
    arguments: str | bytes,
    key_aliases: Mapping[str, str],
    hidden: Mapping[str, Any],
    options: ReadOptions,
) -> tuple[bytes, list[Repair]]:
    if key_aliases and isinstance(arguments, str):
        arguments = with_real_keys(arguments, key_aliases)
    return contract.read(arguments, hidden, options)
