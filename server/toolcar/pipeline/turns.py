"""Runs all the tool calls in one response of a provider."""

import os
import time
from dataclasses import dataclass, replace

from toolcar import providers
from toolcar.core.call import Call, Outcome
from toolcar.core.codes import ErrorCode
from toolcar.core.failure import Failure
from toolcar.pipeline.pacing import MEDIUM_BYTES
from toolcar.pipeline.pipeline import Pipeline

_CUT_OFF = "Your response was cut off or withheld, so none of its calls was run."
_READING_SECONDS = 10
# Each call of a turn gets an answer, even past the limit of a batch. No model writes this many.
_MOST_CALLS = 1024


@dataclass
class AnsweredTurn:
    messages_json: str
    calls: list[Call]
    outcomes: list[Outcome]
    run_id: str
    cut_off: bool


async def run_turn(pipeline: Pipeline, format: str, response: str, common: Call) -> AnsweredTurn:
    """`common` holds the settings that the calls share. Raises FormatError."""
    reading = Call("", "", deadline=time.monotonic() + _READING_SECONDS, hurried=True)
    pace = pipeline.pacer.run
    turn = await pace(reading, len(response), 8 * MEDIUM_BYTES, _read_turn, format, response)
    if isinstance(turn, providers.FormatError):
        raise turn
    run_id, batch_id = common.run_id or os.urandom(12).hex(), os.urandom(8).hex()
    calls = []
    for position, found in enumerate(turn.calls):
        call = replace(common, name=found.name, arguments=found.arguments, call_id=found.id)
        call.run_id, call.batch_id = run_id, batch_id
        # Models reuse their ids, so a call is known by its position.
        call.idempotency_key = common.idempotency_key and f"{common.idempotency_key}/{position}"
        if turn.cut_off:
            call.refusal = Failure(ErrorCode.INVALID_JSON, _CUT_OFF)
        elif position >= pipeline.limits.max_batch:
            message = f"Only {pipeline.limits.max_batch} calls of one turn are run."
            call.refusal = Failure(ErrorCode.ARGUMENTS_TOO_LARGE, message)
        calls.append(call)
    outcomes = await pipeline.run_all(calls)
    results = [(outcome.content, outcome.failure is not None) for outcome in outcomes]
    messages = providers.write_results(format, turn, results)
    return AnsweredTurn(messages, calls, outcomes, run_id, turn.cut_off)


def _read_turn(format: str, response: str) -> providers.Turn | providers.FormatError:
    # Returned, because only a Failure can be raised across processes.
    try:
        turn = providers.read_turn(format, response)
    except providers.FormatError as error:
        return error
    if len(turn.calls) > _MOST_CALLS:
        return providers.FormatError(f"The response has over {_MOST_CALLS} tool calls.")
    return turn
