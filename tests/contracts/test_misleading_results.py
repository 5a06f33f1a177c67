"""What is left of a handler's result must not say something that the handler did not."""

import pytest

from harness import PROTO_HEADER, Sidecar, write_folder

PROTO = """
import "google/protobuf/struct.proto";
service Shop {
  rpc Search(Reply) returns (Found);
  rpc Balance(Nothing) returns (google.protobuf.Struct);
}
message Nothing {}
message Reply { google.protobuf.Struct reply = 1; }
message Found { repeated string names = 1; optional string state = 2; }
"""
HANDLERS = """
from decimal import Decimal
from typing import Any

from pydantic import BaseModel, Field
from toolcar import tool

AMOUNT = {"amount": Decimal("12345678901234567.89"), "ratio": 0.1 + 0.2}
NUMBERS = {"additionalProperties": {"type": "number"}}

class Found(BaseModel):
    names: list[str] = []
    state: str | None = None

class Order(BaseModel):
    id: int

@tool
def search(reply):
    return reply

@tool
async def hinted_search(reply: dict) -> Found:
    return reply

@tool
def either(reply: dict) -> Order | dict[str, Any]:
    return reply

class Verdict(BaseModel):
    error_message: str = Field(alias="errorMessage")

@tool
def aliased() -> Verdict:
    return {"error_message": "expired"}

@tool
def balance():
    return AMOUNT

tool(lambda: AMOUNT, name="by_schema", input_schema={}, output_schema=NUMBERS)
tool(lambda: AMOUNT, name="by_fields", input_schema={}, output_fields=list(AMOUNT))
"""


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    files = {"shop.proto": PROTO_HEADER + PROTO, "shop.py": HANDLERS}
    folder = write_folder(tmp_path_factory.mktemp("shop"), files)
    with Sidecar(folder, "--breaker-failures", 0) as sidecar:
        yield sidecar


@pytest.mark.parametrize("name", ["search", "hinted_search"])
@pytest.mark.parametrize(
    "reply", [{"error": "hush"}, {"success": False, "message": "hush", "names": []}]
)
def test_an_error_does_not_come_out_as_an_empty_list(shop, name, reply):
    outcome = shop.call(name, {"reply": reply})
    assert outcome.error.code.name == "INVALID_OUTPUT"
    line = shop.logged(outcome.error)
    assert "raise ToolError" in line["hint"] and "hush" not in outcome.content + str(line)


@pytest.mark.parametrize("name", ["search", "hinted_search"])
@pytest.mark.parametrize(
    "reply", [{"state": "failed", "error": "a"}, {"id": 7, "error": "a"}, {"error": None}]
)
def test_a_record_may_have_an_error_of_its_own(shop, name, reply):
    assert shop.call(name, {"reply": reply}).value["names"] == []


def test_an_error_that_is_declared_under_an_alias_comes_out(shop):
    assert shop.call("aliased").value == {"errorMessage": "expired"}


def test_a_dict_beside_a_model_is_not_emptied(shop):
    assert shop.call("either", {"reply": {"wait": 5}}).value == {"wait": 5}


@pytest.mark.parametrize("name", ["balance", "by_schema", "by_fields"])
def test_a_decimal_keeps_its_digits(shop, name):
    assert shop.call(name).content == '{"amount":12345678901234567.89,"ratio":0.30000000000000004}'
