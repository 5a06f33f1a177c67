"""Random JSON Schemas: each loads or is explained, and answers any call without its values."""

import json
from typing import Any

from hypothesis import given, settings
from hypothesis import strategies as st

from toolcar.contracts.json_schema import JsonSchemaContract
from toolcar.core.failure import Failure, SetupError
from toolcar.core.tool import ReadOptions
from toolcar.reading.document import Document
from toolcar.shaping import BadResult
from toolcar.shaping.allowlist import schema_shaper

MARKER = "s3cr3t-9x!"
NAMES = st.sampled_from(["a", "A", "b", "a/b~", ""])
TYPES = st.sampled_from(["object", "array", "string", "integer", "float", "bool", "null", "any"])
SETTINGS = {
    "type": TYPES | st.lists(TYPES, max_size=2),
    "$ref": st.sampled_from(["#", "#/$defs/a", "#/properties/a", "#/required", "#x", "other"]),
    "$anchor": st.just("x"),
    "$id": st.sampled_from(["other", "urn:a", "//["]),
    "required": st.lists(NAMES, max_size=2, unique=True),
    "dependentRequired": st.just({"a": ["b"]}),
    "enum": st.lists(st.sampled_from(["a", "A", 1, 1.5, None, [1], {"a": 1}]), max_size=3),
    "pattern": st.sampled_from(["^a", "(?=a)", "("]),
    "x-toolcar-from-context": st.just("context.a"),
    **dict.fromkeys(["minimum", "exclusiveMaximum", "multipleOf"], st.sampled_from([1, 0.5, 2.0])),
    **dict.fromkeys(["minLength", "maxItems", "minProperties"], st.integers(0, 2)),
    **dict.fromkeys(["uniqueItems", "nullable"], st.booleans()),
}
HOLD_ONE = ["items", "not", "if", "then", "else", "contains", "propertyNames"]
HOLD_ONE += ["additionalProperties", "unevaluatedProperties", "unevaluatedItems"]
HOLD_SOME = ["allOf", "anyOf", "oneOf", "prefixItems", "items"]
HOLD_NAMED = ["properties", "properties", "patternProperties", "dependencies", "$defs"]
RULES = st.one_of([st.tuples(st.just(keyword), held) for keyword, held in SETTINGS.items()])
NONSENSE = st.tuples(
    st.sampled_from([*SETTINGS, *HOLD_ONE, *HOLD_SOME, *HOLD_NAMED]),
    st.sampled_from([None, True, -1, "a", [], [[]], {}, {"a": 1}]),
)


def around(inner: st.SearchStrategy[Any]) -> st.SearchStrategy[Any]:
    holders = [
        st.tuples(st.sampled_from(HOLD_ONE), inner),
        st.tuples(st.sampled_from(HOLD_SOME), st.lists(inner, min_size=1, max_size=3)),
        st.tuples(st.sampled_from(HOLD_NAMED), st.dictionaries(NAMES, inner, max_size=2)),
    ]
    return st.lists(st.one_of(holders), min_size=1, max_size=2).map(dict).flatmap(with_rules)


def with_rules(node: dict[str, Any]) -> st.SearchStrategy[Any]:
    return st.lists(RULES, max_size=2).map(lambda rules: node | dict(rules))


SCHEMAS = st.recursive(st.booleans() | with_rules({}), around, max_leaves=6)
LEAVES = [MARKER, "a", "1", "true", "[1]", 1, 2.0, 0.5, 10**400, True, None, [], {}]
VALUES = [*LEAVES, *([each, each] for each in LEAVES), *({"A": each} for each in LEAVES)]
CALLS = [{}, *({key: value} for key in ("a", MARKER) for value in VALUES)]


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(SCHEMAS, st.booleans(), st.lists(NONSENSE, max_size=1))
def test_any_schema_loads_or_is_explained(part: Any, whole: bool, nonsense: list[Any]) -> None:
    part = part | dict(nonsense) if isinstance(part, dict) else part
    schema = part if whole else {"properties": {"a": part}}
    try:
        contract = JsonSchemaContract(schema, schema)
        shape = schema_shaper(contract.output_schema)
    except SetupError:
        return
    is_valid = Document(contract.input_schema).validator.is_valid
    for call in CALLS:
        try:
            shape(call)
        except BadResult as error:
            assert MARKER not in str(error)
        try:
            written, repairs = contract.read(json.dumps(call), {}, ReadOptions())
        except Failure as failure:
            assert MARKER not in repr(failure)
            misspelt = any(each.rule == "unknown_key" for each in failure.violations)
            assert contract.hidden or not is_valid(call) or (misspelt and "'A'" in str(call))
        else:
            assert MARKER not in repr(repairs)
            assert repairs or json.loads(written) == call
            assert contract.hidden or is_valid(json.loads(written))
