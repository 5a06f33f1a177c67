"""Real sidecars, once on the embedded store and once on Valkey."""

import asyncio
import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from harness import eventually
from toolcar.core.codes import FINISHED, NOT_STARTED, UNKNOWN
from toolcar_client import AsyncClient, Call


def code(outcome):
    return outcome.error.code.name if outcome.error else "OK"


class TestRetryBudget:
    def test_the_third_failure_in_a_row_ends_the_run(self, sidecar, me):
        texts = ['{"number": "x"}', '{"numb', '{"number": 3}', "{}"]
        errors = [sidecar.call("halve", text, run_id=me).error for text in texts]
        assert [(error.code.name, error.retries_left) for error in errors] == [
            ("INVALID_ARGUMENTS", 2),
            ("INVALID_JSON", 1),
            ("RETRIES_EXHAUSTED", 0),
            ("RETRIES_EXHAUSTED", 0),
        ]
        assert errors[2].fallback_reply == "No halves today."
        assert sidecar.call("look", {}, run_id=me).error.retries_left == 2
        assert sidecar.call("halve", {}, run_id=me + "2").error.retries_left == 2

    def test_a_valid_call_is_run_and_resets_the_budget_whatever_it_answers(self, sidecar, me):
        for _ in range(3):
            sidecar.call("look", {}, run_id=me)
        for page in range(1, 6):
            missed = sidecar.call("look", {"account": me, "page": -page}, run_id=me)
            assert code(missed) == "RESOURCE_NOT_FOUND"
        assert sidecar.call("look", {}, run_id=me).error.retries_left == 2

    def test_unknown_tools_share_one_budget(self, sidecar, me):
        codes = [code(sidecar.call(name, {}, run_id=me)) for name in ("qqq", "www", "zzz")]
        assert codes == ["TOOL_NOT_FOUND", "TOOL_NOT_FOUND", "RETRIES_EXHAUSTED"]
        assert sidecar.call("status", {}, run_id=me).ok
        assert sidecar.call("qqq", {}, run_id=me).error.retries_left == 2

    def test_a_batch_is_one_attempt(self, sidecar, me):
        for left in (2, 1, 0):
            outcomes = sidecar.client.batch([Call("look", {}, run_id=me)] * 40)
            assert {outcome.error.retries_left for outcome in outcomes} == {left}

    def test_a_turn_always_has_a_run(self, sidecar):
        call = {"type": "tool_use", "id": "a", "name": "look", "input": {}}
        response = {"role": "assistant", "content": [call], "stop_reason": "tool_use"}
        first = sidecar.client.run_turn("anthropic", response)
        second = sidecar.client.run_turn("anthropic", response, run_id=first.run_id)
        assert [turn.outcomes[0].error.retries_left for turn in (first, second)] == [2, 1]

    def test_without_a_run_there_is_no_budget_and_no_loop(self, sidecar, me):
        for _ in range(5):
            assert sidecar.call("look", {}).error.retries_left is None
            assert sidecar.call("look", {"account": me}).ok


class TestLoops:
    def test_the_fourth_equal_call_is_not_run(self, sidecar, me):
        spellings = [
            {"account": me, "tags": {"a": 1, "b": 2}},
            {"tags": {"b": 2, "a": 1}, "account": me},
            f"{{'account': '{me}', 'tags': {{'a': 1, 'b': 2}},}}",
        ]
        outcomes = [sidecar.call("look", each, run_id=me) for each in spellings * 2]
        assert list(map(code, outcomes)) == ["OK"] * 3 + ["LOOP_DETECTED"] * 3
        assert outcomes[3].error.execution is NOT_STARTED
        assert len(me.effects) == 3
        assert sidecar.call("look", {"account": me, "page": 2}, run_id=me).ok

    @pytest.mark.parametrize("pages", [[1, 2], [1, -1, 3], [1, 1, 2]])
    def test_a_cycle_is_stopped_after_three_rounds(self, sidecar, me, pages):
        codes = [
            code(sidecar.call("look", {"account": me, "page": n}, run_id=me)) for n in pages * 4
        ]
        assert codes[3 * len(pages) :] == ["LOOP_DETECTED"] * len(pages)
        assert len(me.effects) == 3 * len(pages)

    def test_a_repeated_batch_is_a_cycle(self, sidecar, me):
        calls = [Call("look", {"account": me, "page": n}, run_id=me) for n in range(4)]
        rounds = [set(map(code, sidecar.client.batch(calls))) for _ in range(4)]
        assert rounds == [{"OK"}] * 3 + [{"LOOP_DETECTED"}]

    def test_changing_results_paging_and_polling_are_not_loops(self, sidecar, me):
        calls = [("pay", {"account": me})] * 6
        calls += [("look", {"account": me, "page": page}) for page in range(6)]
        calls += [("status", {})] * 6 + [("status", {}), ("look", {"account": me})] * 6
        assert all(sidecar.call(*call, run_id=me).ok for call in calls)


class TestBreaker:
    def test_it_opens_for_a_failing_tool_and_a_trial_closes_it(self, sidecar):
        assert {code(sidecar.call("fragile", {"number": 1})) for _ in range(8)} == {
            "EXECUTION_FAILED"
        }
        numbers = iter(range(2, 10_000))

        def refused():
            outcome = sidecar.call("fragile", {"number": next(numbers)})
            return code(outcome) == "CIRCUIT_OPEN" and outcome

        outcome = eventually(refused)
        assert 0 < outcome.error.retry_after <= 1
        assert json.loads(outcome.content)["fallback"] == "unknown"
        assert sidecar.call("status").ok
        eventually(lambda: sidecar.call("fragile", {"number": 0}).ok)
        eventually(lambda: sidecar.events("circuit closed", tool="fragile"))


class TestQuotas:
    def test_max_concurrency(self, sidecar):
        assert {each.value for each in sidecar.client.batch([Call("narrow")] * 10)} == {1, 2}

    def test_rate_limit(self, sidecar):
        assert sidecar.call("rare").ok
        error = sidecar.call("rare").error
        assert (error.code.name, error.execution) == ("RATE_LIMITED", NOT_STARTED)
        assert 900 < error.retry_after <= 1000

    @pytest.mark.parametrize(("crashes", "expected"), [(1, "OK"), (2, "WORKER_CRASHED")])
    def test_a_crashed_read_is_tried_once_more(self, sidecar, me, crashes, expected):
        assert code(sidecar.call("read_or_crash", {"account": me, "crashes": crashes})) == expected
        assert len(me.effects) == 2

    def test_a_crashed_write_is_not(self, sidecar, me):
        assert sidecar.call("write_and_crash", {"account": me}).error.execution is UNKNOWN
        assert len(me.effects) == 1


class TestIdempotency:
    def test_repeats_get_the_first_result_and_are_no_loop(self, sidecar, me):
        for arguments in [{"account": me, "cents": 5}, {"cents": 5, "account": me}] * 3:
            assert sidecar.call("pay", arguments, idempotency_key=me, run_id=me).value == 1
        assert sidecar.call("pay", {"account": me}, idempotency_key=me * 10_000).value == 2

    def test_repeats_get_the_first_error(self, sidecar, me):
        first, second = (
            sidecar.call("pay", {"account": me, "cents": -1}, idempotency_key=me) for _ in range(2)
        )
        assert (second.error.reason, second.error.execution) == ("NEGATIVE", FINISHED)
        assert (second.content, second.error.error_id) == (first.content, first.error.error_id)
        assert len(me.effects) == 1

    def test_other_arguments_or_another_tool_conflict(self, sidecar, me):
        assert sidecar.call("pay", {"account": me}, idempotency_key=me).ok
        for call in ("pay", {"account": me, "cents": 2}), ("look", {"account": me}):
            assert code(sidecar.call(*call, idempotency_key=me)) == "IDEMPOTENCY_CONFLICT"
        assert len(me.effects) == 1

    def test_a_typed_rpc_and_a_generic_call_are_the_same_call(self, sidecar, me):
        arguments = {"account": me, "cents": 7, "fee": 0}
        assert sidecar.call("transfer", arguments, idempotency_key=me).value == {"number": 1}
        with grpc.insecure_channel(sidecar.address) as channel:
            receipt = channel.unary_unary("/ledger.v1.Ledger/Transfer")(
                b"\x0a\x20" + me.encode() + b"\x10\x07", metadata=[("toolcar-idempotency-key", me)]
            )
        assert receipt == b"\x08\x01"

    def test_a_call_that_never_started_may_be_repeated(self, sidecar, me):
        assert sidecar.call("halve", {"number": 3}, idempotency_key=me).error.violations
        assert sidecar.call("halve", {"number": 4}, idempotency_key=me).value == 2

    def test_a_repeat_that_cannot_wait_does_not_claim_that_nothing_ran(self, sidecar, me):
        arguments = {"account": me, "held": True}
        with ThreadPoolExecutor() as pool:
            first = pool.submit(sidecar.call, "pay", arguments, idempotency_key=me)
            eventually(lambda: me.effects)
            repeat = sidecar.call("pay", arguments, idempotency_key=me, timeout=0.2)
            me.release()
        assert (code(repeat), repeat.error.execution) == ("DEADLINE_EXCEEDED", UNKNOWN)
        assert first.result().value == 1

    def test_after_a_killed_worker_a_repeat_is_unknown(self, sidecar, me):
        arguments = {"account": me, "held": True}
        with ThreadPoolExecutor() as pool:
            first = pool.submit(sidecar.call, "pay", arguments, idempotency_key=me)
            os.kill(eventually(lambda: me.effects)[0], signal.SIGKILL)
        for outcome in first.result(), sidecar.call("pay", arguments, idempotency_key=me):
            assert (code(outcome), outcome.error.execution) == ("WORKER_CRASHED", UNKNOWN)
        assert len(me.effects) == 1

    def test_two_sidecars_and_200_calls_have_one_effect(self, sidecar, replica, me):
        with replica() as other:
            outcomes = storm([sidecar, other], me, me.release)
        assert [outcome.value for outcome in outcomes] == [1] * 200
        assert len(me.effects) == 1

    def test_so_they_have_when_the_one_that_runs_it_is_killed(self, sidecar, replica, me):
        arguments, earlier = {"account": me, "held": True}, {"account": me + "0"}
        with replica() as victim, ThreadPoolExecutor() as pool:
            assert victim.call("pay", earlier, idempotency_key=me + "0").value == 1
            pool.submit(victim.call, "pay", arguments, idempotency_key=me)
            eventually(lambda: me.effects)
            outcomes = storm([victim, sidecar], me, lambda: victim.stop(signal.SIGKILL))
        assert not any(outcome.ok for outcome in outcomes)
        assert {outcome.error.execution for outcome in outcomes[1::2]} == {UNKNOWN}
        with replica() as restarted:
            assert restarted.call("pay", arguments, idempotency_key=me).error.execution is UNKNOWN
            assert restarted.call("pay", earlier, idempotency_key=me + "0").value == 1
        assert len(me.effects) == 1


def storm(sidecars, me, midway):
    """200 calls with one key, spread over two sidecars. `midway` runs while all are waiting."""

    async def main():
        first, second = (AsyncClient(each.address) for each in sidecars)
        async with first, second:
            arguments = {"account": me, "held": True}
            calls = asyncio.gather(
                *(each.call("pay", arguments, idempotency_key=me) for each in [first, second] * 100)
            )
            # A stream keeps its order, so these are answered after the others have arrived.
            await asyncio.gather(first.call("status"), second.call("status"))
            await asyncio.to_thread(eventually, lambda: me.effects)
            midway()
            return await calls

    return asyncio.run(main())
