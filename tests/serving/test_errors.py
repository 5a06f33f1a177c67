"""Errors are typed, bounded and free of values."""

import json
import re

import grpc
import pytest

from harness import ROOT, Sidecar, eventually, typed_rpc
from toolcar.core import codes
from toolcar.v1 import errors_pb2
from toolcar_client import Call, RequestRefused, ToolError

MARKER = "s3cr3t-M4RK3R-7781"
USER = "3f2b8c1e-5a47-4d09-9b6e-7c1d2e3f4a5b"


def typed_failure(sidecar, request):
    with pytest.raises(grpc.RpcError) as caught:
        typed_rpc(sidecar, "test.v1.Leaky/Fail", request)
    return caught.value


@pytest.mark.parametrize("name", ["ErrorCode", "Fault", "NextAction", "Execution"])
def test_the_enums_are_those_of_the_proto(name):
    declared = {key: number for key, number in getattr(errors_pb2, name).items() if number}
    assert {member.name: member.value for member in getattr(codes, name)} == declared


def test_the_error_reference_has_every_code_as_it_is():
    page = (ROOT / "docs" / "errors.md").read_text()
    rows = re.findall(r"^\| `(\w+)` \| (\w+) \| `(\w+)` \| `(\w+)` \|", page, re.MULTILINE)
    assert rows == [
        (code.name, fault.name[6:].lower(), action.name.removeprefix("NEXT_ACTION_"), status)
        for code, (fault, action, status, _) in codes.MEANINGS.items()
    ]


def test_a_marker_appears_in_no_error_and_no_log(leaky):
    secret = {"secret": MARKER}
    calls = [
        *(Call("fail", secret | {"how": how}) for how in ("raise", "type", "rule", "hang")),
        Call("fail_async", secret | {"how": ""}),
        Call("fail", {"how": [MARKER], "secret": MARKER * 9, MARKER: 1, "labels": {MARKER: 0}}),
        Call("fail", f'{{"secret": "{MARKER}'),
        Call("fail", MARKER, run_id=MARKER, call_id=MARKER, context={MARKER: MARKER}),
        Call(MARKER),
    ]
    outcomes = leaky.client.batch(calls)
    assert leaky.call("fail", secret | {"how": "thread"}).ok
    assert leaky.call("fail", secret | {"how": "warn"}).ok
    status = typed_failure(leaky, {"how": "raise", **secret})

    lines = [leaky.logged(outcome.error) for outcome in outcomes]
    eventually(lambda: leaky.log.count("uncaught outside a call") >= 3 and "Warning" in leaky.log)
    errors = [(outcome.content, vars(outcome.error)) for outcome in outcomes]
    assert MARKER not in f"{errors} {status.details()} {status.trailing_metadata()} {leaky.log}"
    assert lines[0]["exception"] == "RuntimeError"
    assert lines[0]["stack"][-1].endswith("h.py:8 in explode")


def test_one_flag_shows_the_text_of_exceptions(leaky_folder):
    with Sidecar(leaky_folder, "--show-values") as sidecar:
        outcome = sidecar.call("fail", {"how": "raise", "secret": MARKER})
        assert MARKER in sidecar.logged(outcome.error)["traceback"]
        assert MARKER not in outcome.content


def test_a_handler_may_raise_a_typed_error(leaky):
    error = leaky.call("fail", {"how": "decline", "secret": ""}).error
    assert (error.code.name, error.message, error.retry_after) == ("RATE_LIMITED", "Slow down.", 2)
    assert error.next_action.name == "NEXT_ACTION_RETRY_LATER"
    error = leaky.call("fail", {"how": "refuse", "secret": ""}).error
    assert (error.code.name, error.message) == ("REJECTED", "Sold out.")


def test_a_reason_gets_its_comment_as_the_message(quickstart):
    ended = {"userId": "a81c7e52-0d3b-4f6a-8e19-5b2c9d4f7a60"}
    error = quickstart.call("query_user_subscription", ended).error
    assert (error.code.name, error.reason) == ("REJECTED", "PLAN_EXPIRED")
    assert error.message.startswith("The user's plan has ended.")
    assert quickstart.call("query_user_subscription", ended | {"includeHistory": True}).ok
    assert quickstart.call("query_user_subscription", {"userId": USER}).value == {
        "userId": USER,
        "plan": "pro",
        "expiresAt": 4102444800000,
    }


def test_an_unknown_tool_gets_near_misses(quickstart):
    outcome = quickstart.call("query_resource_sumary")
    assert json.loads(outcome.content)["error"]["suggestions"][0] == "query_resource_summary"


def test_a_typed_rpc_carries_its_fallback(leaky):
    status = typed_failure(leaky, {"how": "raise"})
    assert status.code() is grpc.StatusCode.INTERNAL
    assert ToolError.from_rpc_error(status).fallback_json == '{"text":"none"}'


def test_many_violations_do_not_lose_a_typed_error(leaky):
    error = ToolError.from_rpc_error(typed_failure(leaky, {"many": [""] * 5000}))
    assert error.code.name == "INVALID_ARGUMENTS"
    assert error.violations[0].field == "many[0]"


@pytest.mark.parametrize("body", [b"\xff\xff\xff", b"\x0a\x05ab", b"\x0a\x01\xff"])
def test_a_typed_request_that_is_not_a_message_is_refused(leaky, body):
    with grpc.insecure_channel(leaky.address) as channel, pytest.raises(grpc.RpcError) as caught:
        channel.unary_unary("/test.v1.Leaky/Fail")(body)
    assert caught.value.details().startswith("INVALID_ARGUMENTS")


@pytest.mark.parametrize(
    "arguments",
    ["é" * 600_000, "x" * 10_000_000, '{"a":' * 65 + "1" + "}" * 65, "[" * 100_000],
    ids=["wide characters", "10 MB", "deep", "deep and unclosed"],
)
def test_arguments_past_a_limit_are_refused(leaky, arguments):
    assert leaky.call("fail", arguments).error.code.name == "ARGUMENTS_TOO_LARGE"


def test_a_batch_past_its_limit_is_refused_whole(leaky):
    call = Call("fail", {"how": "", "secret": ""})
    assert all(outcome.ok for outcome in leaky.client.batch([call] * 128))
    with pytest.raises(RequestRefused, match="--max-batch"):
        leaky.client.batch([call] * 129)


def test_a_full_queue_refuses_at_once(leaky_folder):
    with Sidecar(leaky_folder, "--max-pending", 3) as sidecar:
        outcomes = sidecar.client.batch([Call("fail", {"how": "", "secret": ""})] * 5)
        assert [outcome.ok or outcome.error.code.name for outcome in outcomes] == [
            *(True, True, True, "OVERLOADED", "OVERLOADED")
        ]
