import json

import pytest

from providers.samples import INTEGER, STRING, record, tool
from toolcar.checks import SnapshotError, breaking_changes, snapshot
from toolcar.providers import export

NULL = {"type": "null"}


def changes(old, new):
    return [finding[1:] for finding in breaking_changes(snapshot([old]), [new])]


def array(items, **rules):
    return {"type": "array", "items": items, **rules}


# The first of each pair allows more than the second.
NARROWINGS = [
    ({"type": "number"}, INTEGER),
    ({}, STRING),
    ({"anyOf": [STRING, NULL]}, STRING),
    ({"type": ["string", "integer"]}, INTEGER),
    ({"enum": ["a", "b"]}, {"enum": ["a"]}),
    ({"anyOf": [{"const": "a"}, {"const": "b"}]}, {"const": "a"}),
    (STRING, {**STRING, "enum": ["a"]}),
    (array({"type": "number"}), array(INTEGER)),
    (record(b=STRING), record(["b"], b=STRING)),
    ({"oneOf": [record(["b"], b=STRING), record(["c"], c=STRING)]}, record(["c"], c=STRING)),
]
TIGHTER_RULES = [
    (INTEGER, {**INTEGER, "maximum": 9}),
    ({"type": "number", "minimum": 0}, {"type": "number", "exclusiveMinimum": 0}),
    ({**INTEGER, "multipleOf": 2}, {**INTEGER, "multipleOf": 4}),
    ({**STRING, "maxLength": 9}, {**STRING, "maxLength": 8}),
    (STRING, {**STRING, "pattern": "^a"}),
    (array(STRING), array(STRING, minItems=1)),
    (array(STRING), array(STRING, uniqueItems=True)),
]


@pytest.mark.parametrize(("wide", "narrow"), NARROWINGS + TIGHTER_RULES)
def test_input_may_widen_and_output_may_narrow(wide, narrow):
    assert changes(tool(record(a=narrow)), tool(record(a=wide))) == []
    assert changes(tool(gives=record(a=wide)), tool(gives=record(a=narrow))) == []
    field, severity, _ = changes(tool(record(a=wide)), tool(record(a=narrow)))[0]
    assert field.startswith("input.a") and severity == "error"
    field, severity, _ = changes(tool(gives=record(a=narrow)), tool(gives=record(a=wide)))[0]
    assert field.startswith("output.a")
    assert severity == ("error" if (wide, narrow) in NARROWINGS else "warning")


@pytest.mark.parametrize(
    "pair",
    [
        ({**INTEGER, "minimum": 1}, {**INTEGER, "exclusiveMinimum": 0}),
        ({"type": ["string", "null"]}, {"anyOf": [NULL, STRING], "description": "New words."}),
        ({"enum": ["a", "b"]}, {"oneOf": [{"const": "b"}, {"const": "a"}]}),
        ({**STRING, "minLength": 1}, {"allOf": [STRING, {"minLength": 1}]}),
    ],
)
def test_another_spelling_is_no_change(pair):
    first, second = (tool(record(a=field), record(a=field)) for field in pair)
    assert changes(first, second) == changes(second, first) == []


def test_fields_may_be_added_but_not_removed_or_newly_required():
    one, two = record(a=STRING), record(a=STRING, b=STRING)
    assert changes(tool(one, one), tool(two, two | {"required": []})) == []
    assert changes(tool(two, two), tool(one, one)) == [
        ("input.b", "error", "The field was removed."),
        ("output.b", "error", "The field was removed."),
    ]
    required = two | {"required": ["b"]}
    assert changes(tool(one, one), tool(required, required)) == [
        ("input.b", "error", "It is now required.")
    ]


def test_changes_are_found_through_renamed_and_recursive_definitions():
    def tree(name, leaf):
        link = {"$ref": f"#/$defs/{name}"}
        return tool(record(top=link) | {"$defs": {name: record(kids=array(link), leaf=leaf)}})

    assert changes(tree("A", STRING), tree("B", STRING)) == []
    assert changes(tree("A", STRING), tree("B", INTEGER)) == [
        ("input.top.leaf", "error", "Its type went from string to integer.")
    ]


def test_what_cannot_be_decided_is_a_warning():
    old, new = ({**STRING, "pattern": letter, "default": letter} for letter in "ab")
    found = changes(tool(record(a=old)), tool(record(a=new)))
    assert [severity for _, severity, _ in found] == ["warning", "warning"]


@pytest.mark.parametrize(
    "change",
    [{"x-toolcar-number": 2}, {"x-toolcar-type": "bytes"}, {"x-toolcar-numbers": {"A": 2}}],
)
def test_wire_changes_break_typed_callers(change):
    field = {"enum": ["A"], "x-toolcar-number": 1, "x-toolcar-numbers": {"A": 1}}
    ((_, _, message),) = changes(tool(record(a=field)), tool(record(a=field | change)))
    assert "typed callers" in message


@pytest.mark.parametrize(
    ("lax", "demanding", "words"),
    [
        (
            {"idempotency_level": "NO_SIDE_EFFECTS"},
            {"idempotency_level": "IDEMPOTENT"},
            "less safe",
        ),
        ({}, {"scopes": frozenset({"admin"})}, "scopes: admin"),
        ({}, {"hidden": {"user": "claims.sub"}}, "supply claims.sub"),
        ({"rpc": "a.B/C"}, {}, "typed callers"),
    ],
)
def test_settings_that_break_callers(lax, demanding, words):
    ((_, severity, message),) = changes(tool(**lax), tool(**demanding))
    assert severity == "error" and words in message
    assert changes(tool(**demanding), tool(**lax)) == []


def test_a_removed_tool_breaks_and_a_new_one_does_not():
    assert changes(tool(), tool(name="other")) == [("", "error", "The tool was removed.")]


@pytest.mark.parametrize("save", [snapshot, lambda tools: export(tools, "json-schema", {})])
def test_a_snapshot_or_an_export_is_read_also_from_windows(save):
    def version(*group):
        fields = {name: {**STRING, "x-toolcar-number": ord(name)} for name in "abc"}
        schema = record(**fields) | {"x-toolcar-oneofs": [list(group)]}
        return [tool(schema, schema, rpc="a.B/C", scopes=frozenset({"s"}))]

    text = "\ufeff" + save(version("a", "b")).replace("\n", "\r\n")
    assert breaking_changes(text, version("b", "a")) == []
    assert [f.field for f in breaking_changes(text, version(*"abc"))] == ["input.a", "input.b"]


def test_a_snapshot_has_a_version_and_does_not_depend_on_order():
    tools = [tool(name="b"), tool(name="a")]
    assert snapshot(tools) == snapshot(tools[::-1])
    assert json.loads(snapshot(tools))["version"] == 1


@pytest.mark.parametrize(
    "text",
    [
        "",
        "{}",
        '{"version": 2}',
        export([tool()], "openai", {}),
        export([tool()], "anthropic", {}),
        '[{"name": "find", "input_schema": {"properties": 3}, "output_schema": {}}]',
    ],
)
def test_any_other_file_is_refused(text):
    with pytest.raises(SnapshotError):
        breaking_changes(text, [tool()])
