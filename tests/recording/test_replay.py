import json

import pytest

from harness import ROOT, Sidecar, eventually, toolcar, write_folder

CASES = ROOT.parent / "shared" / "cases"


def compared(*files):
    done = toolcar("report", *files, "--json")
    return done.returncode, json.loads(done.stdout)["comparison"]


@pytest.mark.skipif(not CASES.exists(), reason="../shared/cases is absent")
@pytest.mark.parametrize("kind", ["proto_tools", "pydantic_tools"])
def test_what_models_send_keeps_its_codes(kind, tmp_path, calls_in):
    cases = list(map(json.loads, (CASES / "model-output.jsonl").read_bytes().splitlines()))
    live, out = tmp_path / "live", tmp_path / "out"
    with Sidecar(CASES / kind, "--record", live) as sidecar:
        for case in cases:
            sidecar.call(case["tool"], case["arguments"])
        eventually(lambda: len(calls_in(live)) == len(cases), 60)
    assert toolcar("replay", live, CASES / kind, "--out", out).returncode == 0
    for case, recorded, replayed in zip(cases, calls_in(live), calls_in(out), strict=True):
        assert recorded["code"] == replayed["code"] == case["expect"].get("code", "OK"), case["id"]
        assert "verdict_lost" not in recorded, case["id"]


def test_tightened_rules_report_exactly_the_calls_that_break_them(shop):
    after = shop.replay("tight", edits=[("max_len = 20", "max_len = 17"), ("= 100", "= 62")])
    status, comparison = compared(shop.before, after)
    limit = {"field": "limit", "rule": "int32.lte"}
    query = {"field": "query", "rule": "string.max_len", "stand_in": True}
    assert (status, comparison["cannot_judge"]) == (1, [])
    assert [
        (c["calls"], c["regression"], c["after"]["violations"]) for c in comparison["changes"]
    ] == [
        ([18, 19, 20], True, [limit, query]),
        ([16, 17], True, [limit]),
        ([21, 22], False, [limit, query]),
    ]
    assert [each["what"] for each in comparison["environment"]] == ["tools.<img/src=x>.hash"]
    assert "query: string.max_len (stand-in)" in toolcar("report", shop.before, after).stdout


def test_a_tighter_rule_on_a_stand_in_does_not_pass(shop):
    edits = [
        ("int64.gte = 1]", "int64 = {gte: 1, lte: 100000}]"),
        ("[0-9]+$", "[0-9]{1,9}$"),
        # Too late: what was recorded is still a stand-in.
        ("cents = 1 [", "cents = 1 [(toolcar.v1.field).safe_to_record = true, "),
    ]
    after, page = shop.replay("capped", edits=edits), shop.root / "capped.html"
    comparison = compared(shop.before, after)[1]
    spots = [(each["tool"], each["field"], each["calls"]) for each in comparison["cannot_judge"]]
    assert (spots, comparison["changes"]) == (
        [("<img/src=x>", "user", 20), ("pay", "cents", 1)],
        [],
    )
    done = toolcar("report", shop.before, after, "--html", page)
    for text in done.stdout, page.read_text():
        assert "Cannot judge: pay: cents is a stand-in in 1 call(s)" in text
        assert "No regression" not in text
    assert done.returncode == 1


def test_side_effects_happen_only_when_named_and_then_once(shop, calls_in):
    assert not (shop.root / "before" / "paid").exists()
    assert [call["not_run"] for call in calls_in(shop.before)[-2:]] == ["side_effects", "unread"]
    after = shop.replay("named", "--run", "pay")
    assert (shop.root / "named" / "paid").read_text() == "x"
    assert [call["code"] for call in calls_in(after)] == [c["code"] for c in calls_in(shop.live)]
    done = toolcar("report", shop.before, after, "--max-slowdown", "inf")
    assert done.returncode == 0, done.stdout
    assert "limits.run" in done.stdout


def test_a_handler_that_keeps_failing_trips_no_breaker(shop):
    status, comparison = compared(shop.before, shop.replay("bad", edits=[('"found"', "1 / 0")]))
    assert status == 1
    (change,) = comparison["changes"]
    assert (change["after"]["code"], len(change["calls"])) == ("EXECUTION_FAILED", 20)


def test_a_live_recording_is_neither_compared_with_a_replay_nor_overwritten(shop):
    done = toolcar("report", shop.live, shop.before)
    assert done.returncode and "Stand-ins match no real rows" in done.stderr
    done = toolcar("replay", shop.before, shop.root / "before", "--out", shop.live)
    assert done.returncode and "not an earlier replay" in done.stderr


def test_a_call_after_a_timeout_does_not_pay_for_the_new_worker(shop, calls_in):
    edits = [
        ("{seconds: 30}, name", "{seconds: 1}, name"),
        ("from pathlib", "import time; time.sleep(1.1)\nfrom pathlib"),
        ('return "found"', 'return time.sleep(60 * (limit == 8)) or "found"'),
    ]
    codes = [call["code"] for call in calls_in(shop.replay("slow", edits=edits))]
    assert codes[:3] == ["OK", "DEADLINE_EXCEEDED", "OK"]


HINTED = """
import datetime, decimal, ipaddress
from typing import Annotated
from pydantic import UUID4, AfterValidator, AwareDatetime, Field
from toolcar import FromContext, tool

def known(text):
    assert text.startswith("K-")
    return text

def short(text):
    assert len(text) < 9
    return text

@tool(idempotency_level="NO_SIDE_EFFECTS", timeout=30)
def book(
    id: UUID4 | None = None,
    at: AwareDatetime | None = None,
    price: Annotated[decimal.Decimal, Field(max_digits=3, decimal_places=1)] | None = None,
    net: ipaddress.IPv4Network | None = None,
    note: Annotated[str, AfterValidator(short)] = "",
    sku: Annotated[str, AfterValidator(known)] = "",
    user: Annotated[str, AfterValidator(known), FromContext("context.user")] = "",
) -> str:
    return "booked"
"""


def test_pydantics_types_stay_valid_and_a_validators_refusal_is_marked(tmp_path, calls_in):
    kept = [
        {"note": "seven.."},
        {"id": "2e12a2f724d84684b8015d7ae431aa70"},
        {"at": "2024-01-01T10:00:00+0200"},
        *({"price": price} for price in (12, 12.5, -0.5)),
        *({"net": net} for net in ("10.0.0.0/8", "192.168.10.0/24")),
    ]
    live, before, after = (tmp_path / name for name in ("live", "before", "after"))
    with Sidecar(write_folder(tmp_path / "a", {"a.py": HINTED}), "--record", live) as sidecar:
        for arguments in [*kept, {"sku": "K-1"}]:
            sidecar.call("book", arguments)
        sidecar.call("book", {}, context={"user": "K-1"})
        eventually(lambda: len(calls_in(live)) == len(kept) + 2, 60)
    assert {call["code"] for call in calls_in(live)} == {"OK"}
    done = toolcar("replay", live, tmp_path / "a", "--out", before, "--json")
    assert json.loads(done.stdout)["verdict_lost"] == 2
    assert [(call["code"], "verdict_lost" in call) for call in calls_in(before)] == [
        *[("OK", False)] * len(kept),
        ("INVALID_ARGUMENTS", True),
        ("MISSING_CONTEXT", True),
    ]
    assert before.stat().st_mode & 0o077 == 0
    # The mark must not hide a validator that has become stricter.
    stricter = write_folder(tmp_path / "b", {"a.py": HINTED.replace("< 9", "< 5")})
    toolcar("replay", live, stricter, "--out", after)
    (change,) = compared(before, after)[1]["changes"]
    assert (change["calls"], change["regression"]) == ([1], True)
