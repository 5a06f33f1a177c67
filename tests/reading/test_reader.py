"""Each kind of repair and refusal, beyond the recorded cases."""

import json
from typing import Annotated, Any, Literal

import pytest
from pydantic import BaseModel, Field

from reading.shop import closed
from toolcar.core.codes import ErrorCode
from toolcar.core.failure import MAX_VIOLATIONS, Failure
from toolcar.core.tool import NotQuick, ReadOptions, Repair
from toolcar.reading import Names, Reader, Reading, refusal

INTEGER, NUMBER, STRING = {"type": "integer"}, {"type": "number"}, {"type": "string"}
STRINGS, INTEGERS = {"type": "array", "items": STRING}, {"type": "array", "items": INTEGER}


class Cat(BaseModel, extra="forbid"):
    kind: Literal["cat"]
    lives: int


class Dog(BaseModel, extra="forbid"):
    kind: Literal["dog"]
    weight: float


class Owner(BaseModel, extra="forbid"):
    pet: Annotated[Cat | Dog, Field(discriminator="kind")] | None = None
    size: int | float = 0
    pair: tuple[int, str] | None = None
    friend: "Owner | None" = None


OWNER = Owner.model_json_schema()


def read(schema: dict[str, Any], text: str, **options: Any) -> Reading:
    return Reader(schema).read(text, ReadOptions(**options))


def faults(schema: dict[str, Any], value: Any) -> list[tuple[str, ...]]:
    return [tuple(problem.violation) for problem in read(schema, json.dumps(value)).problems]


@pytest.mark.parametrize(
    ("text", "value", "kinds"),
    [
        ('```{"a": 1}```', 1, "code_fence"),
        (
            '\ufeff```JSON\r\n{"a": 1}\r\n```</tool_call>',
            1,
            "byte_order_mark template_token code_fence",
        ),
        ('{"a": [1, /* x */ ], // y\n}', [1], "comment trailing_comma"),
        ('{"a": 1} # it\'s done', 1, "comment"),
        (r"""{'a': 'it\'s "\x07"'}""", 'it\'s "\x07"', "single_quotes"),
        ("{a: {1: None}}", {"1": None}, "unquoted_key python_literal"),
        ('{"a": "x\r\n"}', "x\r\n", "raw_control_character"),
        ('{"a": 1, "a": 1}', 1, "repeated_key"),
        ('{} {"a": 1}', 1, "empty_object_prefix"),
        (json.dumps(json.dumps('{"a": 1}')), 1, "json_in_string"),
        (json.dumps({"parameters": '{"a": 1}'}), 1, "wrapper_key json_in_string"),
        ('{"a": 1, "A": 1}', 1, "key_style"),
    ],
)
def test_syntax_is_repaired_and_reported(text: str, value: Any, kinds: str) -> None:
    reading = read(closed("a", a={}), text)
    assert (reading.value, reading.problems) == ({"a": value}, [])
    assert [repair.kind for repair in reading.repairs] == kinds.split()
    with pytest.raises(NotQuick):
        read(closed("a", a={}), text, quick=True)


@pytest.mark.parametrize(
    "text",
    [
        *("{,}", '{"a": [,]}', '{"a": [1,,]}', '{"a": 1/**/2}', '{"a": 1} /* cut', '{"a": b}'),
        *('{"a": 1} Done.', '{"a": 1}{}', "{}{}", '{"a": 1}<tool_call>', '{"a": 007}'),
        *('{"a": 1e400}', '{"a": 1e999999999}', '{"a": -Infinity}', '{"a": 1, "a": true}'),
        *('{"a": "C:\\dir"}', '{"a": "x\\\ny"}', '{"a": "\ud83d"}', '{"a": 10 // 3\n}'),
        '{"a": "<a href="//host">"\n}',
        '{"a": 9007199254740992.0, "a": 9007199254740993.0}',
        pytest.param('{"a": ' + "9" * 5000 + "}", id="long integer"),
    ],
    ids=ascii,
)
def test_text_without_one_reading_is_invalid_json(text: str) -> None:
    with pytest.raises(Failure) as raised:
        read(closed(a={}), text)
    assert raised.value.code == ErrorCode.INVALID_JSON


@pytest.mark.parametrize(
    ("schema", "sent", "value"),
    [
        (INTEGER, '"9007199254740993.0"', 9007199254740993),
        (NUMBER, '"12.5"', 12.5),
        ({"type": "boolean"}, '"False"', False),
        ({"enum": [1, 2]}, '"2"', 2),
        ({"enum": ["IN_STOCK", "SOLD"]}, '"inStock"', "IN_STOCK"),
        (STRINGS, "\"['a', 1]\"", ["a", "1"]),
        (INTEGERS, '"5"', [5]),
        ({"anyOf": [INTEGER, {"type": "boolean"}]}, '"5"', 5),
        ({"anyOf": [INTEGER, STRING]}, '"5"', "5"),
        ({"anyOf": [INTEGER, NUMBER]}, '"5"', 5),
    ],
)
def test_a_value_with_one_reading_gets_it(schema: dict[str, Any], sent: str, value: Any) -> None:
    reading = read(closed("a", a=schema), f'{{"a": {sent}}}')
    assert repr((reading.value, reading.problems)) == repr(({"a": value}, []))


@pytest.mark.parametrize(
    ("schema", "sent"),
    [
        *((INTEGER, s) for s in ("true", '"007"', '""', "1.0000000000000000001", '"1e400"')),
        *((INTEGER, s) for s in ("1e-999999999", "1e-" + "9" * 30)),
        *((STRING, s) for s in ("1.5", "1.0", "-0", "true", "{}")),
        *((STRINGS, s) for s in ('""', '"null"', '"a\\nb"', '"[\\"a"', "5")),
        ({"type": "boolean"}, "1"),
        ({"enum": ["A-", "B"]}, '"a"'),
        ({"enum": ["mW", "MW"]}, '"mw"'),
        ({"anyOf": [INTEGER, STRINGS]}, '"5"'),
        ({"type": ["integer", "array"]}, '"5"'),
    ],
)
def test_a_value_with_none_or_several_is_refused(schema: dict[str, Any], sent: str) -> None:
    problems = read(closed("a", a=schema), f'{{"a": {sent}}}').problems
    assert [problem.path for problem in problems] == [("a",)]


@pytest.mark.parametrize("repair", [True, False])
@pytest.mark.parametrize(
    ("schema", "form"),
    [
        (closed(a=INTEGERS), '{"a":[%s]}'),
        ({"additionalProperties": INTEGER}, '{"a":%s}'),
        ({"patternProperties": {"^a": {"allOf": [NUMBER, INTEGER]}}}, '{"a":%s}'),
        ({"if": {"required": ["a"]}, "then": {"properties": {"a": INTEGER}}}, '{"a":%s}'),
        (OWNER, '{"friend":{"pair":[%s,"a"]}}'),
        (OWNER, '{"pet":{"kind":"cat","lives":%s}}'),
    ],
)
def test_integers_arrive_exact(schema: dict[str, Any], form: str, repair: bool) -> None:
    for sent, exact in ("1e3", "1000"), ("9007199254740993.0", "9007199254740993"):
        value, repairs, problems = read(schema, form % sent, repair=repair)
        assert json.dumps(value, separators=(",", ":")) == form % exact
        assert (len(repairs), problems) == (repair, [])


def test_floats_where_floats_belong_stay_on_the_quick_path() -> None:
    text = '{"size": 2.0, "pet": {"kind": "dog", "weight": 9.0}}'
    assert json.dumps(read(OWNER, text, quick=True).value) == text


def test_a_union_is_explained_by_the_branch_that_was_meant() -> None:
    assert faults(OWNER, {"pet": {"kind": "Cat", "lives": "x"}}) == [
        ("pet.lives", "type", "must be an integer")
    ]
    assert faults(OWNER, {"pet": {"kind": "eel"}}) == [
        ("pet.kind", "enum", "must be one of: cat, dog")
    ]
    assert faults(OWNER, {"friend": {"pet": {"kind": "dog"}}}) == [
        ("friend.pet.weight", "required", "is required and must be a number")
    ]


def test_a_recursive_union_does_not_multiply_the_walk() -> None:
    node = {"anyOf": [closed("a", a={"$ref": "#"}), closed("a", a={"$ref": "#"}, b={}), INTEGER]}
    value, _, problems = read(node, '{"a":' * 60 + '"1"' + "}" * 60)
    assert (json.dumps(value).count("1"), '"1"' in json.dumps(value), problems) == (1, False, [])


def test_json_text_in_a_recursive_union_does_not_either() -> None:
    node = {"anyOf": [closed("a", a={"$ref": "#"}), closed("a", a={"$ref": "#"}, b={}), INTEGER]}
    text = "1"
    for _ in range(40):
        text = '{"a":"' + text.replace("\\", r"\u005c").replace('"', r"\u0022") + '"}'
    assert read(node, text).problems == []


def test_map_keys_are_data() -> None:
    keys = {"propertyNames": {"pattern": "^[0-9]+$"}, "additionalProperties": INTEGER}
    _, repairs, problems = read(closed(m=keys), '{"m": {"1": "2", "3": [], "x": 4}}')
    assert repairs == [Repair("number_in_string", "m[*]")]
    assert [(p.path, *p.violation[:2]) for p in problems] == [
        (("m", "3"), "m[*]", "type"),
        (("m", "x"), "m[*]", "propertyNames"),
    ]


def test_unknown_keys_are_kept_refused_and_named_only_if_plain() -> None:
    sent = {"limt": None, "a@example.com": 1, "limit": 1, "Limit": 2}
    value, _, problems = read(closed(limit=INTEGER), json.dumps(sent))
    assert value == sent
    assert [p.violation[:2] for p in problems] == [
        (field, "unknown_key") for field in ("limt", "[*]", "Limit")
    ]
    assert refusal(problems).suggestions == ["limit"]


def test_a_field_named_like_a_wrapper_is_not_unwrapped() -> None:
    assert faults(closed("a", a={}, input={}), {"input": {"a": 1}})[0][:2] == ("a", "required")


def test_at_most_one_member_of_a_oneof_is_set() -> None:
    schema = closed(o=closed(a=INTEGER, b=INTEGER) | {"x-toolcar-oneofs": [["a", "b"]]})
    clash = faults(schema, {"o": {"a": 1, "b": 2}})
    assert [fault[:2] for fault in clash] == [("o.a", "oneof"), ("o.b", "oneof")]
    assert faults(schema, {"o": {"a": 1, "b": None}}) == []
    assert read(schema, '{"o": {"a": 1}}', quick=True).problems == []


@pytest.mark.parametrize("sent", ["{}", '{"key": {}}', '{"key": {"id": []}}'])
def test_the_nearest_error_code_is_used(sent: str) -> None:
    key = closed("id", id=STRING) | {"x-toolcar-error-code": "INVALID_RESOURCE_KEY"}
    problems = read(closed("other key", other=STRING, key=key), sent).problems
    assert {p.code for p in problems if p.path == ("other",)} == {ErrorCode.INVALID_ARGUMENTS}
    assert refusal(problems).code == ErrorCode.INVALID_RESOURCE_KEY


def test_floods_of_violations_and_repairs_are_summed_up() -> None:
    failure = refusal(read(closed(a=INTEGERS), json.dumps({"a": ["x"] * 9999})).problems)
    assert (len(failure.violations), "more" in failure.message) == (MAX_VIOLATIONS, True)
    repairs = read(closed(a=INTEGERS), json.dumps({"a": ["1"] * 9999})).repairs
    assert repairs == [Repair("number_in_string", "a[*]")]


@pytest.mark.parametrize("depth", [65, 201, 100_000])
@pytest.mark.parametrize("form", ['{"a": %s}', "{a: %s}", '{"a": "%s"}'])
def test_nesting_is_limited_exactly(form: str, depth: int) -> None:
    schema = closed(a={"type": "array"}, b={})
    assert not read(schema, (form % ("[" * 63 + "]" * 63))[:-1] + ', "b": []}').problems
    with pytest.raises(Failure) as raised:
        read(schema, form % ("[" * (depth - 1) + "]" * (depth - 1)))
    assert raised.value.code == ErrorCode.ARGUMENTS_TOO_LARGE


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("GET-USER", "name_style"),
        (" get_user\n", "name_white_space"),
        ("functions.getUser:0", "name_prefix"),
        ("<tool_call>\nget_user<|channel|>commentary", "name_template_token"),
        *((name, None) for name in ("get_users", "admin.get_user", "get_user<|call|>ping", "AB")),
    ],
)
def test_a_tool_name_resolves_only_to_the_one_that_fits(name: str, kind: str | None) -> None:
    resolved = Names(["get_user", "ping", "a_b", "ab"]).resolve(name)
    assert resolved == (kind and ("get_user", Repair(kind)))


def test_near_names_are_suggested() -> None:
    names = Names(["search_orders", "transfer", "ping"])
    assert [names.suggest(name) for name in ("tranfser", "pingping", "", "x" * 10**6)] == [
        ["transfer"],
        ["ping"],
        [],
        [],
    ]
