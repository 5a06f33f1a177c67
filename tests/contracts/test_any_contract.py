"""Random Protobuf contracts: each loads or is explained, and its schema and validator agree."""

import json

import jsonschema_rs
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pydantic import BaseModel

from contracts.random_protos import CALLS, fields, load, source_of
from toolcar.contracts.json_schema import JsonSchemaContract
from toolcar.core.failure import Failure, SetupError
from toolcar.core.tool import ReadOptions
from toolcar.worker.bindings.proto import bind_rpc


def read(contract, arguments):
    return json.loads(contract.read(arguments, {}, ReadOptions(repair=False))[0])


def accepts(contract, arguments):
    try:
        read(contract, json.dumps(arguments))
    except Failure as failure:
        assert failure.violations
        return False
    return True


@settings(derandomize=True, deadline=None, max_examples=30)
@given(fields())
@example(
    "repeated int32 a = 1 [(buf.validate.field).repeated.items ="
    " {int32: {gt: 1} ignore: IGNORE_IF_ZERO_VALUE}];"
)
def test_the_schema_and_the_validator_agree(field):
    try:
        (contract,) = load(source_of(field))
    except SetupError as error:  # such as both `gt` and `gte`
        assert str(error).startswith("a.proto:")
        return
    is_valid = jsonschema_rs.validator_for(contract.input_schema).is_valid
    assert [call for call in CALLS if accepts(contract, call) != is_valid(call)] == []


WHOLE = source_of("optional int32 a = 1 [(toolcar.v1.field).default_json = '1']; // The a.\n")


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.integers(0, len(WHOLE)),
    st.integers(0, 8),
    st.sampled_from([b"", b"\xe9", b"\0", b"\r", b"-", b"9" * 20, b"'", b"{", b"\\xff", b"//"]),
)
def test_a_damaged_contract_loads_or_is_explained(start, length, insert):
    try:
        for contract in load(WHOLE[:start] + insert + WHOLE[start + length :]):
            assert contract.input_schema["type"] == "object"
    except SetupError as error:
        assert str(error).startswith("a.proto:")


def test_a_typed_rpc_gives_the_numbers_that_json_does():
    fields = "float a = 1; map<string, float> b = 2; google.protobuf.Struct c = 3;"
    (contract,) = load(source_of(fields))
    text = '{"a": 0.1, "b": {"k": 1e-07}, "c": {"n": [1, 1.5]}}'
    assert json.dumps(read(contract, contract.encode_result(text.encode()))) == text


def test_a_typed_rpc_has_the_nesting_limit_too():
    (contract,) = load(source_of("In a = 1;"))
    message = contract.encode_result(b'{"a":' * 70 + b"{}" + b"}" * 70)
    with pytest.raises(Failure) as caught:
        read(contract, message)
    assert caught.value.code.name == "ARGUMENTS_TOO_LARGE"


def test_a_pattern_that_only_re2_reads_is_described_and_enforced():
    (contract,) = load(source_of('string a = 1 [(buf.validate.field).string.pattern = "(?i)a"];'))
    field = contract.input_schema["properties"]["a"]
    assert "pattern" not in field and field["description"] == "Matches /(?i)a/."
    assert accepts(contract, {"a": "A"}) and not accepts(contract, {"a": "b"})


def test_a_model_keeps_its_own_defaults_at_every_depth():
    class Inner(BaseModel):
        n: int = 4

    class Request(BaseModel):
        inner: Inner

    def handler(*, request: Request): ...

    (contract,) = load(source_of("message Inner { optional int32 n = 1; } Inner inner = 1;"))
    plan = {"input_schema": contract.structure, "output_schema": contract.output_schema}
    _, named = bind_rpc(handler, plan).arguments(b'{"inner": {}}')
    assert named["request"].inner.n == 4


@pytest.mark.parametrize(
    ("field", "keywords", "value"),
    [
        ("string a = 1 [(buf.validate.field).string.min_len = 1];", {"minLength": 1}, ""),
        ("string a = 1 [(buf.validate.field).string.max_len = 2];", {"maxLength": 2}, "abc"),
        (
            "repeated int32 a = 1 [(buf.validate.field).repeated.max_items = 1];",
            {"maxItems": 1},
            [1, 2],
        ),
    ],
)
def test_a_length_is_worded_as_in_other_contracts(field, keywords, value):
    messages = set()
    for contract in (
        *load(source_of(field)),
        JsonSchemaContract({"properties": {"a": keywords}}, {}),
    ):
        with pytest.raises(Failure) as caught:
            read(contract, json.dumps({"a": value}))
        messages |= {violation.message for violation in caught.value.violations}
    assert len(messages) == 1


def test_a_json_name_that_is_the_name_of_another_field_is_explained():
    with pytest.raises(SetupError, match=r'a\.proto:\d+: .*"b" more than once'):
        load(source_of('string a = 1 [json_name = "b"]; string b = 2 [json_name = "c"];'))


def test_what_nests_too_deeply_for_a_message_is_refused():
    (contract,) = load(source_of("In a = 1; google.protobuf.Struct s = 2;"))
    # Within the limit on arguments, but each level of a Struct is two of messages.
    text = '{"a":' * 20 + '{"s":' * 43 + "{}" + "}" * 63
    for check in (lambda: read(contract, text), lambda: contract.check_result(text.encode())):
        with pytest.raises(Failure) as caught:
            check()
        assert "must not nest so deeply" in repr(caught.value)
