"""No key of a call is lost on its way into a Pydantic type."""

import json
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from typing import Annotated
from uuid import UUID

import pytest
from pydantic import BaseModel, Field, StringConstraints, TypeAdapter
from typing_extensions import TypeAliasType, TypedDict

from contracts.random_protos import load, source_of
from toolcar.core.failure import Failure
from toolcar.worker.bindings.proto import bind_rpc
from toolcar.worker.bindings.type_hints import bind_type_hints

ID = "abcdef00-0000-4000-8000-000000000000"
Prices = TypeAliasType("Prices", dict[float, int])


class Point(BaseModel):
    x: int


class Lenient(BaseModel, extra="ignore"):
    x: int


class Open(BaseModel, extra="allow"):
    x: int


@dataclass
class Pair:
    x: int


class Row(TypedDict):
    x: int


class Tree(BaseModel, strict=True):
    type: dict[date, int] = {}
    default: list["Tree"] = []


def received(hint, value):
    def handler(a: hint, more: Open | None = None, prices: Prices | None = None) -> None: ...

    binding = bind_type_hints(handler, {"output_fields": None, "output_schema": None})
    _, named = binding.arguments(json.dumps({"a": value, "more": {"x": 1, "y": 2}}).encode())
    assert named["more"].y == 2
    return named["a"]


@pytest.mark.parametrize(
    ("hint", "key", "twin"),
    [
        (dict[float, int], "1", "1.0"),
        (dict[Decimal, int], "1.5", "1.50"),
        (dict[UUID, int], ID, ID.upper()),
        (dict[date, int], "2030-01-31", "2030-01-31T00:00:00"),
        (dict[datetime, int], "2030-01-31T01:00:00Z", "2030-01-31T02:00:00+01:00"),
        (Annotated[dict[float, int], Field(max_length=2)] | None, "1", "1e0"),
        (dict[Annotated[str, StringConstraints(to_lower=True)], int], "a", "A"),
        (dict[Annotated[str, StringConstraints(strip_whitespace=True)], int], "a", " a"),
        (Prices, "0", "-0"),
        (Mapping[float, int], "1", "1.0"),
        (OrderedDict[float, int], "1", "1.0"),
        (defaultdict[float, int], "1", "1.0"),
        (Counter[float], "1", "1.0"),
    ],
)
def test_two_spellings_of_a_key_are_refused(hint, key, twin):
    alone, expected = received(hint, {twin: 7}), TypeAdapter(hint).validate_python({twin: 7})
    assert (alone, type(alone)) == (expected, type(expected))
    with pytest.raises(Failure) as caught:
        received(hint, {key: 1, twin: 2})
    assert caught.value.violations == [
        ("a", "repeated_key", "must not have two spellings of one key")
    ]


@pytest.mark.parametrize("setting", ["str_strip_whitespace", "str_to_lower", "str_to_upper"])
def test_keys_that_a_models_settings_would_merge_are_refused(setting):
    class Counts(TypedDict):
        by_name: dict[str, int]

    class Tidy(BaseModel, **{setting: True}):
        counts: Counts

    sent = {"counts": {"by_name": {" aB": 1}}}
    assert received(Tidy, sent) == Tidy(**sent)
    with pytest.raises(Failure):
        received(Tidy, {"counts": {"by_name": {"a": 1, "A": 2, " a": 3}}})


def test_a_strict_recursive_model_is_still_read_as_json():
    tree = received(Tree, {"default": [{"type": {"2030-01-31": 1}}]})
    assert tree == Tree(default=[Tree(type={date(2030, 1, 31): 1})])


@pytest.mark.parametrize("smaller", [Point, Lenient, Pair, Row])
def test_a_union_takes_a_branch_that_keeps_every_key(smaller):
    assert received(smaller | dict[str, int], {"x": 1, "y": 2}) == {"x": 1, "y": 2}
    assert received(smaller | Open, {"x": 1, "y": 2}) == Open(x=1, y=2)
    assert received(smaller | Open, {"x": 1}) == smaller(x=1)


def test_the_model_of_an_rpc_merges_no_keys():
    class Request(BaseModel, defer_build=True):
        a: dict[UUID, int]

    def handler(*, request: Request): ...

    (contract,) = load(source_of("map<string, int32> a = 1;"))
    plan = {"input_schema": contract.structure, "output_schema": contract.output_schema}
    arguments = bind_rpc(handler, plan).arguments
    assert arguments(json.dumps({"a": {ID: 1}}).encode())[1]["request"].a == {UUID(ID): 1}
    with pytest.raises(Failure):
        arguments(json.dumps({"a": {ID: 1, ID.upper(): 2}}).encode())
