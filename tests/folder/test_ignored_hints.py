"""What a signature asks for either holds or stops start-up."""

import pytest

from harness import PROTO_HEADER
from toolcar.core.failure import SetupError

HEADER = """\
from dataclasses import dataclass
from typing import Annotated, Literal
from pydantic import *
from toolcar import FromContext, tool
SUB = FromContext("claims.sub")
User = Annotated[str, SUB]
class Marked(BaseModel): a: User
class Aliased(BaseModel): user: User = Field(alias="a")
class Defaulted(BaseModel): a: str = SUB
@dataclass
class Tree: a: "list[Tree]"; b: str = SUB
"""
PLAIN = "string a = 1"
HIDDEN = 'string a = 1 [(toolcar.v1.field).from_context = "claims.sub"]'
HIDDEN_SCHEMA = {"properties": {"a": {"x-toolcar-from-context": "claims.sub"}}}


def ruled(kind, rule):
    return f"{kind} a = 1 [(buf.validate.field).{rule}]"


def schema_of(**keywords):
    return {"properties": {"a": keywords}}


def folder(contract, parameter, decorator=""):
    """`contract` is a field of an rpc's request, an input schema, or None for type hints."""
    options = f"input_schema={contract}" if isinstance(contract, dict) else ""
    files = {"h.py": f"{HEADER}@tool({options})\n{decorator}def act({parameter}) -> str: ..."}
    if isinstance(contract, str):
        files["a.proto"] = (
            f"{PROTO_HEADER}service S {{ rpc Act(In) returns (Out); }}"
            f"message In {{ {contract}; }} message Out {{ string text = 1; }}"
        )
    return files


@pytest.mark.parametrize(
    ("contract", "parameter", "remedy"),
    [
        (PLAIN, "a: User", '(toolcar.v1.field).from_context = "claims.sub"'),
        (PLAIN, "a: 'User | None'", "from_context"),
        (PLAIN, "a: 'Annotated[Absent, SUB]'", "from_context"),
        (PLAIN, "a: 'Absent[str, FromContext(\"claims.sub\")]'", "from_context"),
        (PLAIN, "a: str = SUB", "from_context"),
        (PLAIN, "a, b: User = ''", "top-level field"),
        (PLAIN, "request: Marked", "from_context"),
        (PLAIN, "request: Aliased", "from_context"),
        (PLAIN, "request: Defaulted", "from_context"),
        (HIDDEN.replace("claims", "context"), "a: User", '"claims.sub"'),
        (f"optional {HIDDEN}", "request: Defaulted", "Annotated[TYPE"),
        ({"properties": {"a": {}}}, "a: User", '"x-toolcar-from-context": "claims.sub"'),
        (None, "a: str = SUB", 'a: Annotated[TYPE, FromContext("claims.sub")]'),
        (None, "a: str = Field(SUB)", "Annotated[TYPE"),
        (None, "request: Defaulted", "Annotated[TYPE"),
        (None, "trees: list[Tree]", "`trees.b`"),
        ("optional int32 a = 1", "a: int = 10", "default_json"),
        ("optional bool a = 1", "a: bool = Field(True)", "default_json"),
        ("int32 a = 1", "a: Annotated[int, Field(le=10)]", "(buf.validate.field).int32.lte = 10"),
        ("uint32 a = 1", "a: PositiveInt", "uint32.gt = 0"),
        (ruled("int32", "int32.lte = 11"), "a: int = Field(le=10)", "int32.lte = 10"),
        (ruled("double", "double.lte = 1"), "a: confloat(lt=1)", "double.lt = 1"),
        ("repeated string a = 1", "a: conlist(str, max_length=2)", "repeated.max_items = 2"),
        ("repeated string a = 1", "a: list[constr(min_length=2)]", "items.string.min_len = 2"),
        (PLAIN, "a: Literal['x', 'y']", "string.in"),
        (PLAIN, "a: Annotated[str, AfterValidator(str.strip)]", "one Pydantic model"),
        ({"properties": {"a": {"type": "integer"}}}, "a: PositiveInt", "in `input_schema`"),
    ],
)
def test_what_would_be_ignored_stops_start_up(load, contract, parameter, remedy):
    with pytest.raises(SetupError, match=r"^h\.py:12: act: ") as caught:
        load(folder(contract, parameter))
    assert remedy in str(caught.value)


@pytest.mark.parametrize(
    ("contract", "parameter"),
    [
        (HIDDEN, "a: User"),
        (HIDDEN, "a: str = SUB"),
        (HIDDEN, "request: Aliased"),
        (HIDDEN_SCHEMA, "a: User"),
        ('optional int32 a = 1 [(toolcar.v1.field).default_json = "30"]', "a: int = 30"),
        (ruled("optional int32", "required = true"), "a: int = 30"),
        ("int32 a = 1", "a: int = 30, other: int = 1"),
        ("optional int32 a = 1", "a: 'Absent | None' = None"),
        ("repeated int32 a = 1", "a: list[int] = ()"),
        (PLAIN, "a: Annotated[StrictStr, Field(description='A.'), 'A.']"),
        (PLAIN, "a: Literal['x'] | str"),
        ("uint32 a = 1", "a: NonNegativeInt"),
        (ruled("int32", "int32 = {gte: 1, lt: 11}"), "a: conint(gt=0, le=10)"),
        (ruled("string", "string = {in: ['x', 'y']}"), "a: Literal['x', 'y']"),
        (ruled("string", "string.max_len = 3"), "a: constr(max_length=5)"),
        (ruled("int32", "cel_expression = 'this % 2 == 0'"), "a: conint(multiple_of=2)"),
        (schema_of(type=["array", "null"], maxItems=2), "a: conlist(str, max_length=2) | None"),
        (schema_of(type=["integer", "null"], exclusiveMinimum=0), "a: conint(ge=1) | None"),
        (schema_of(items={}, prefixItems=[{"minimum": 1}]), "a: tuple[PositiveInt, str]"),
        (schema_of(type="integer") | {"allOf": [schema_of(minimum=1)]}, "a: PositiveInt"),
    ],
)
def test_what_holds_anyway_loads(load, contract, parameter):
    assert "act" in load(folder(contract, parameter))


def test_a_handler_may_enforce_its_own_hints(load):
    assert "act" in load(folder("int32 a = 1", "a: PositiveInt", "@validate_call\n"))
