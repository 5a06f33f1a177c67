"""Promises that hold for any input."""

import json
from typing import Any

from hypothesis import given, settings
from hypothesis import strategies as st

from reading.shop import PROTO, STYLES, closed
from toolcar.core.failure import Failure
from toolcar.core.tool import ReadOptions
from toolcar.reading import Names, Reader, refusal
from toolcar.reading.strict import parse_strictly

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=100)

MARKER = "s3cr3t9x"
PIECES = [*"{}[]\"':,\\ \n#", "```", "//", "/*", "*/", "<|call|>", "None", "1e400", "15.0", "-0"]
PIECES += ["\ud83d", "\\u00", '"query":', '"tags":', "filter:", MARKER, f'"{MARKER}"']
FRAGMENTS = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)
TEXT = st.text(min_size=1, max_size=12) | FRAGMENTS.filter(lambda t: t and "\ud83d" not in t)
SEARCHES = st.fixed_dictionaries(
    {"query": TEXT},
    optional={
        "limit": st.integers(1, 100),
        "include_archived": st.booleans(),
        "tags": st.lists(TEXT, max_size=3),
        "filter": st.fixed_dictionaries({"min_total": st.floats(0, allow_infinity=False)}),
    },
)
WORDS = st.sampled_from([MARKER, "query", "Tags", "filter", "labels", "pet", "kind", "cat", "15"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.sampled_from([7, 15.0, 0.5]) | WORDS | FRAGMENTS,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(WORDS, inner, max_size=4)
        | inner.map(json.dumps)
    ),
    max_leaves=10,
)
READERS = [Reader(style["search_orders"]) for style in STYLES.values()]
# Nothing is required here, so a cut cannot hide behind a missing field.
LAX = Reader(PROTO["search_orders"] | {"required": []})
PETS = [closed("kind", kind={"const": "cat"}), closed("kind", kind={"const": "dog"})]
MIXED = Reader(
    closed(
        labels={"additionalProperties": {"type": "integer"}, "propertyNames": {"maxLength": 4}},
        pet={"oneOf": PETS},
        filter={
            "anyOf": [{"$ref": "#"}, closed("kind"), {"type": "array", "items": {"$ref": "#"}}]
        },
    )
)


def runs(reader: Reader, text: str) -> bool:
    try:
        return not reader.read(text, ReadOptions(repeatable=True)).problems
    except Failure:
        return False


@seeded
@given(SEARCHES, st.booleans())
def test_valid_arguments_arrive_unchanged(arguments: dict[str, Any], escaped: bool) -> None:
    for reader in READERS:
        reading = reader.read(json.dumps(arguments, ensure_ascii=escaped), ReadOptions(quick=True))
        assert repr(tuple(reading)) == repr((arguments, [], []))


@seeded
@given(SEARCHES)
def test_every_dialect_reads_the_same_and_no_cut_of_it_runs(arguments: dict[str, Any]) -> None:
    plain = json.dumps(arguments)
    for text in plain, f"\n {plain}", repr(arguments), f"```json\n{plain}\n```", json.dumps(plain):
        assert LAX.read(text, ReadOptions()).value == arguments
        assert not any(runs(LAX, text[:end]) for end in range(1, len(text)))


@seeded
@given(SEARCHES)
def test_cut_text_inside_a_whole_wrapping_never_runs(arguments: dict[str, Any]) -> None:
    plain, tags = json.dumps(arguments), json.dumps(arguments.get("tags", []))
    for cut in (plain[:end] for end in range(1, len(plain))):
        for text in f"```\n{cut}\n```", json.dumps(cut), f"{cut}<|call|>", f"{{}}{cut}":
            assert not runs(LAX, text)
    assert not any(runs(LAX, json.dumps({"tags": tags[:end]})) for end in range(1, len(tags)))


@settings(seeded, max_examples=600)
@given(FRAGMENTS | VALUES.map(json.dumps) | st.dictionaries(WORDS, VALUES).map(repr), st.booleans())
def test_any_text_is_answered_without_its_values(text: str, repair: bool) -> None:
    for reader in *READERS, MIXED:
        try:
            value, repairs, problems = reader.read(text, ReadOptions(repair=repair))
        except Failure as failure:
            assert MARKER not in repr(failure)
        else:
            assert MARKER not in repr((repairs, refusal(problems)))
            assert bool(problems) != reader.document.validator.is_valid(value)
            json.dumps(value, allow_nan=False)
    assert Names(PROTO).resolve(text) is None
    assert set(Names(PROTO).suggest(text)) <= set(PROTO)


KEYS = st.sampled_from(['"a"', '"\\u0061"', '":"', '"\\u003a"', '"\\u003A"', '"\\\\u003a"'])
OBJECTS = st.recursive(
    KEYS | st.just(f'"{" " * 600}"'),
    lambda inner: st.lists(st.tuples(KEYS, inner).map(":".join), max_size=3).map(
        lambda members: f"{{{','.join(members)}}}"
    ),
    max_leaves=6,
)


@seeded
@given(OBJECTS)
def test_a_repeated_key_is_always_noticed(text: str) -> None:
    lost: list[int] = []
    json.loads(text, object_pairs_hook=lambda pairs: lost.append(len(pairs) - len(dict(pairs))))
    assert (parse_strictly(text, 64) is None) == any(lost)
