"""The rules of a 32-bit float mean what their author wrote, though 0.1 has no exact form."""

import json

import pytest

from contracts.random_protos import load, source_of
from toolcar.core.failure import Failure
from toolcar.core.tool import ReadOptions


@pytest.mark.parametrize(
    ("rule", "kept", "broken"),
    [
        ("gte: 0.1", 0.1, 0.09999999),
        ("lte: 0.7", 0.7, 0.70000001),
        ("lt: 0.1", 0.09, 0.1),
        ("gt: 0.7", 0.8, 0.7),
        ("const: 0.1", 0.1, "x"),
        ("in: [0.1, 0.3]", 0.3, 0.2),
        ("not_in: [0.1]", 0.2, 0.1),
        ("gte: 123456790", 123456790, [1]),
    ],
)
@pytest.mark.parametrize(
    ("field", "around"),
    [
        ("float a = 1 [(buf.validate.field).float = {%s}];", lambda n: n),
        ("repeated float a = 1 [(buf.validate.field).repeated.items.float = {%s}];", lambda n: [n]),
        (
            "message M { google.protobuf.FloatValue n = 1 [(buf.validate.field).float = {%s}]; }"
            " map<string, M> a = 1;",
            lambda n: {"k": {"n": n}},
        ),
    ],
)
def test_in_arguments_and_results(rule, kept, broken, field, around):
    (contract,) = load(source_of(field % rule))
    good, bad = (json.dumps({"a": around(number)}) for number in (kept, broken))
    assert json.loads(contract.read(good, {}, ReadOptions())[0]) == json.loads(good)
    contract.check_result(good.encode())
    with pytest.raises(Failure) as caught:
        contract.read(bad, {}, ReadOptions())
    assert "0.1000" not in repr(caught.value.violations)
    if isinstance(broken, float):
        with pytest.raises(Failure):
            contract.check_result(bad.encode())


def test_a_default_may_lie_on_the_bound_also_in_a_typed_call():
    options = '(buf.validate.field).float.gte = 0.1, (toolcar.v1.field).default_json = "0.1"'
    (contract,) = load(source_of(f"optional float a = 1 [{options}]; float b = 2 [{options}];"))
    written, _ = contract.read(contract.request.type(b=0.1).to_binary(), {}, ReadOptions())
    assert json.loads(written) == {"a": 0.1, "b": 0.1}
