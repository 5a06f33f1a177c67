"""What is left of a handler's result must not say something that the handler did not."""

import pytest

from harness import PROTO_HEADER, Sidecar, write_folder

PROTO = """
import "google/protobuf/struct.proto";
service Shop {
  rpc Search(Reply) returns (Found);
  rpc ToNothing(Source) returns (Nothing);
  rpc ToFound(Source) returns (Found);
  rpc ToPage(Source) returns (Page);
  rpc Balance(Nothing) returns (google.protobuf.Struct);
}
message Nothing {}
message Page { map<string, string> headers = 1; }
message Source { string source = 1; }
message Reply { google.protobuf.Struct reply = 1; }
message Found { repeated string names = 1; optional string state = 2; }
"""
HANDLERS = """
from collections import ChainMap
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from httpx2 import Headers
from pydantic import BaseModel, Field
from toolcar import ToolError, tool
from typing_extensions import TypedDict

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

@dataclass
class Data:
    state: str = ""

class Typed(TypedDict, total=False):
    state: str

class Open(BaseModel, ser_json_bytes="base64", defer_build=True):
    value: Any = Field(None, validation_alias="given")

def evaluating(name, returns, **options):
    def handler(source: str) -> returns:
        return eval(source)
    tool(handler, name=name, **options)

evaluating("to_nothing", None)
evaluating("to_found", None)
evaluating("to_page", None)
evaluating("to_counts", dict[str, int])
evaluating("to_none", None)
evaluating("to_model", Found | None)
evaluating("to_data", Data)
evaluating("to_typed", Typed)
evaluating("to_open", Open)
evaluating("to_fields", dict, output_fields=["state"])
STATE = {"type": "object", "properties": {"state": {}}}
evaluating("to_schema", None, input_schema={"properties": {"source": {}}}, output_schema=STATE)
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
    "reply",
    [{"state": "failed", "error": "a"}, {"id": 7, "names": [], "error": "a"}, {"error": None}, {}],
)
def test_a_record_may_have_an_error_of_its_own(shop, name, reply):
    assert shop.call(name, {"reply": reply}).value["names"] == []


RECORDS = ["to_found", "to_model", "to_data", "to_typed", "to_fields", "to_schema"]


@pytest.mark.parametrize("name", ["to_nothing", "to_none", *RECORDS])
@pytest.mark.parametrize(
    ("source", "code"),
    [
        ("ToolError('Sold out.')", "REJECTED"),
        ("ValueError('hush')", "EXECUTION_FAILED"),
        ("ToolError", "INVALID_OUTPUT"),
        ("(n for n in [1])", "INVALID_OUTPUT"),
    ],
)
def test_what_is_returned_in_place_of_a_result_is_no_success(shop, name, source, code):
    assert shop.call(name, {"source": source}).error.code.name == code
    assert "hush" not in shop.log


@pytest.mark.parametrize("name", RECORDS)
@pytest.mark.parametrize(
    "source", ["{'State': 'a'}", "{'data': {'state': 'a'}}", "{'message': 'Not Found', 'url': 'a'}"]
)
def test_a_dict_with_its_point_elsewhere_is_no_empty_success(shop, name, source):
    error = shop.call(name, {"source": source}).error
    assert "none of the declared fields" in shop.logged(error)["hint"]
    assert shop.call(name, {"source": "{}"}).ok
    assert shop.call(name, {"source": "{'state': '', 'other': 1}"}).ok


@pytest.mark.parametrize("name", ["to_found", "to_model"])
def test_a_list_under_another_name_does_not_come_out_as_an_empty_one(shop, name):
    assert shop.call(name, {"source": "{'rows': ['a']}"}).error.code.name == "INVALID_OUTPUT"


@pytest.mark.parametrize("name", RECORDS)
@pytest.mark.parametrize("source", ["{'count': 0}", "{f'f{n}': [n] for n in range(500)}"])
def test_a_record_may_lack_every_optional_field(shop, name, source):
    assert not any(shop.call(name, {"source": source}).value.values())


def test_any_mapping_may_be_empty_or_have_a_repeated_header(shop):
    assert shop.call("to_counts", {"source": "ChainMap()"}).value == {}
    source = "{'headers': Headers([('vary', 'a'), ('vary', 'b')])}"
    assert shop.call("to_page", {"source": source}).value == {"headers": {"vary": "a, b"}}
    assert not shop.call("to_page", {"source": "{'headers': {1: 'a', '1': 'b'}}"}).ok


def test_an_empty_message_may_drop_a_whole_result(shop):
    assert shop.call("to_nothing", {"source": "{'id': 1}"}).value == {}


def test_an_infinity_in_an_open_field_does_not_come_out_as_null(shop):
    assert (
        shop.call("to_open", {"source": "{'given': [1e999]}"}).error.code.name == "INVALID_OUTPUT"
    )
    assert shop.call("to_open", {"source": "{'given': b'hi'}"}).value == {"value": "aGk="}


def test_an_error_that_is_declared_under_an_alias_comes_out(shop):
    assert shop.call("aliased").value == {"errorMessage": "expired"}


def test_a_dict_beside_a_model_is_not_emptied(shop):
    assert shop.call("either", {"reply": {"wait": 5}}).value == {"wait": 5}


@pytest.mark.parametrize("name", ["balance", "by_schema", "by_fields"])
def test_a_decimal_keeps_its_digits(shop, name):
    assert shop.call(name).content == '{"amount":12345678901234567.89,"ratio":0.30000000000000004}'
