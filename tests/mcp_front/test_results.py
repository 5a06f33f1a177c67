from typing import Annotated, Any, Literal

import jiter
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from toolcar.core.call import Call, Outcome
from toolcar.fronts.mcp.arguments import seal, unseal
from toolcar.fronts.mcp.results import fitting_schema, write_result
from toolcar.shaping import dump


class Leaf(BaseModel):
    model_config = ConfigDict(extra="forbid")
    kind: Literal["leaf"]
    size: Literal[1, 2**60]


class Branch(BaseModel):
    model_config = ConfigDict(extra="forbid")
    kind: Literal["branch"]
    counts: dict[str, int | None]
    child: Annotated[Leaf | None, Field(description="A reference.")]
    small: Annotated[int, Field(ge=0, le=9)]


def fits(value: Any, *, shortened=False):
    call = Call("tool", "{}", whole_result=b"{}" if shortened else None)
    result = write_result(call, Outcome(dump(value, 2**20)))
    schema = fitting_schema(TypeAdapter(Branch).json_schema())
    return Draft202012Validator(schema).is_valid(result["structuredContent"])


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    st.dictionaries(st.text(), st.none() | st.integers(-(2**70), 2**70), max_size=3),
    st.sampled_from([1, 2**60]),
)
def test_every_valid_result_fits_the_listed_schema(counts, size):
    leaf = {"kind": "leaf", "size": size}
    assert fits({"kind": "branch", "counts": counts, "child": leaf, "small": 1})
    assert fits(counts, shortened=True)


def test_the_schema_still_refuses_what_the_contract_does():
    whole = {"kind": "branch", "counts": {}, "child": None, "small": 1}
    assert fits(whole)
    assert not any(map(fits, [{}, whole | {"small": "1"}, whole | {"extra": 1}]))


@settings(derandomize=True, deadline=None)
@given(st.dictionaries(st.text(), st.text() | st.integers()), st.sampled_from(["", " ", "\r\n"]))
def test_sealed_arguments_come_out_as_they_were_written(arguments, space):
    text = "{" + space + jiter.to_json(arguments).decode()[1:]
    message = f'{{"id": 1, "method": "tools/call", "params": {{"arguments": {text}}}}}'
    assert unseal(jiter.from_json(seal(message.encode())[1])["params"]["arguments"]) == text
