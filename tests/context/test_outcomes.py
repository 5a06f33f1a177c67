"""What is left of a failed or declined call must not read as a success."""

import json

import pytest
from histories import FORMATS, write

from toolcar.context.trimming.pieces import TrimRequest
from toolcar.context.trimming.trimmer import trim
from toolcar.core.codes import DO_NOT_REPEAT

ERROR = {"code": "EXECUTION_FAILED", "message": "It did not work. " * 40, "next": DO_NOT_REPEAT}
FAILED = {"error": ERROR, "fallback": {"status": "IN_STOCK", "warehouse": "MAIN-1"}}
DECLINED = {"order_id": "O-7", "receipt": "RCPT-99812", "paid": False, "why": "no funds " * 80}


def trimmed(format, result, budget=0):
    turns = [("do it", [[json.dumps(result)]], "hm " * 60), *[("x", [], "y")] * 2]
    return trim(TrimRequest(format, json.dumps(write(format, turns)), budget), b"key")


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(
    ("result", "value", "outcome"),
    [
        (FAILED, "EXECUTION_FAILED", "Do not repeat it"),
        (ERROR, "EXECUTION_FAILED", "Do not repeat it"),
        (DECLINED, "RCPT-99812", "paid=false"),
        ({"shortened": "In part.", "partial": DECLINED}, "RCPT-99812", "paid=false"),
    ],
)
def test_digests_and_notes_keep_the_outcome_and_no_fallback(format, result, value, outcome):
    for budget in 0, *range(100, 250, 10):
        done = trimmed(format, result, budget)
        assert done.fits and done.left_out
        assert outcome in done.messages_json
        assert "IN_STOCK" not in done.messages_json and "MAIN-1" not in done.messages_json
    assert value in trimmed(format, result).messages_json


def test_a_squeezed_digest_has_no_values_without_its_outcome():
    history = json.dumps(write("openai", [("pay", [[json.dumps(DECLINED)] * 3], None)]))
    for budget in range(60, 300, 3):
        done = trim(TrimRequest("openai", history, budget), b"key")
        assert not done.fits or done.report()["tokens_after"] <= budget
        for message in json.loads(done.messages_json)[-3:]:
            assert "paid" in message["content"] or "values" not in message["content"]


def test_of_many_booleans_the_false_ones_stay():
    flags = {f"has_{letter}": True for letter in "abcdefghijklmnop"}
    text = trimmed("openai", flags | DECLINED).messages_json
    assert "paid=false" in text and text.count("=true") == 5
