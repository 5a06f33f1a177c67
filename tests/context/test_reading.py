"""Shortening, paging, selecting and searching, without a sidecar."""

import json

import pytest
from histories import untimed
from hypothesis import given, settings
from hypothesis import strategies as st

from toolcar.context import documents, handles, pages, paths
from toolcar.context.nodes import Node
from toolcar.context.shortening import shorten
from toolcar.core import tokens
from toolcar.core.failure import Failure

DOCUMENT = f"d{handles.BLANK[1:]}"
quickly = settings(untimed, max_examples=120)

texts = st.builds(str.__mul__, st.text(max_size=12), st.sampled_from([1, 1, 40, 400]))
values = st.recursive(
    st.none() | st.booleans() | st.integers() | texts,
    lambda inner: (
        st.builds(list.__mul__, st.lists(inner, max_size=4), st.sampled_from([1, 9]))
        | st.dictionaries(st.text(max_size=6), inner, max_size=5)
    ),
    max_leaves=8,
)


def read(value, path="", query="", offset=0, budget=300):
    page = pages.read(json.dumps(value).encode(), handles.BLANK, path, query, offset, budget)
    assert tokens.count(page.decode()) <= budget
    return json.loads(page)


def search(text, query):
    return json.loads(pages.read(text.encode(), DOCUMENT, "", query, 0, 4000))["matches"]


@quickly
@given(values, st.integers(20, 1500))
def test_a_shortened_value_is_json_within_its_budget(value, budget):
    text = shorten(Node.of(value), budget, handles.BLANK)
    shown = json.loads(text)
    assert tokens.count(text) <= budget and shown["handle"] == handles.BLANK
    assert "partial" in shown or budget < 100
    if shown.get("partial", value) != value:
        assert "…" in json.dumps(shown["partial"], ensure_ascii=False)


@settings(quickly, max_examples=50)
@given(values)
def test_pages_and_paths_give_back_the_whole(value):
    def rebuild(steps):
        page = read(value, paths.write(steps), budget=1500)
        if "total" not in page:
            return page["value"]
        parts = [page["value"]]
        while "next_offset" in page:
            page = read(value, paths.write(steps), offset=page["next_offset"], budget=1500)
            parts.append(page["value"])
        if isinstance(parts[0], str):
            return "".join(parts)
        if isinstance(parts[0], list):
            items = [item for part in parts for item in part]
            return [mend([*steps, at], item) for at, item in enumerate(items)]
        return {key: mend([*steps, key], item) for part in parts for key, item in part.items()}

    def mend(steps, item):
        return rebuild(steps) if "…" in json.dumps(item, ensure_ascii=False) else item

    assert rebuild([]) == value


def test_small_fields_survive_beside_large_ones_and_the_budget_is_used():
    value = {"log": "line\n" * 9000 + "FAILED", "rows": list(range(9000)), "next_page": "abc"}
    text = shorten(Node.of(value), 1000, handles.BLANK)
    shown = json.loads(text)["partial"]
    assert shown["next_page"] == "abc" and shown["log"].endswith("FAILED")
    *rows, mark = shown["rows"]
    assert rows == list(range(len(rows)))
    assert mark == f"…[{9000 - len(rows)} more items from offset {len(rows)}]"
    assert tokens.count(text) > 850


def test_deep_wide_and_padded_values_are_shortened_too():
    deep = b"[" * 300 + b'"' + b"word " * 9000 + b'"' + b"]" * 300
    wide = json.dumps({f"key{n}" * (1 + n % 90): n for n in range(5000)}).encode()
    for content in deep, wide, b'"' + b" " * 1_000_000 + b'"', b"1" * 50_000:
        assert tokens.count(shorten(Node.parse(content), 200, handles.BLANK)) <= 200
        assert tokens.count(pages.read(content, handles.BLANK, "", "", 0, 200).decode()) <= 200


def test_numbers_stay_as_they_were_written():
    content = b'{"a": [12345678901234567890123, 0.10000000000000000001]}'
    page = pages.read(content, handles.BLANK, "a", "", 0, 200)
    assert page == b'{"value":[12345678901234567890123,0.10000000000000000001]}'


SHOP = {"items": [{"sku": "a", "tags": ["x"]}, {"sku": "b"}], "by.name": {"7": None}}


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("items[1].sku", "b"),
        ("$.items.0.sku", "a"),
        ("items[-1]", {"sku": "b"}),
        ("items[*].sku", ["a", "b"]),
        ("items[].tags", [["x"], None]),
        ('["by.name"].7', None),
        ("['by.name'][7]", None),
    ],
)
def test_a_path_selects(path, value):
    assert read(SHOP, path) == {"value": value}


@pytest.mark.parametrize(
    "path", ["items[2]", "items.sku", "items[*].x", "items[", "a..b", '["\\x"]']
)
def test_a_wrong_path_is_the_models_mistake(path):
    with pytest.raises(Failure) as refused:
        read(SHOP, path)
    assert refused.value.violations[0].field == "path"


def test_a_search_of_json_gives_the_record_and_its_path():
    value = {
        "rows": [{"id": f"ORD-{n}", "city": "Köln" if n == 77 else "Bonn"} for n in range(3000)]
    }
    assert read(value, query="ord-42")["matches"][0] == {
        "path": "rows[42]",
        "value": value["rows"][42],
    }
    assert [match["path"] for match in read(value, "rows[*]", "KOLN")["matches"]] == ["rows[77]"]
    assert read(value, query="Paris")["matches"] == []
    first = read(value, query="Bonn")
    second = read(value, query="Bonn", offset=first["next_offset"])
    assert second["matches"][0]["path"] == f"rows[{first['next_offset']}]"


@pytest.mark.parametrize(
    ("filler", "fact", "query"),
    [
        ("The clerk files each form. ", "Refunds for damaged pianos take 19 days.", "piano refund"),
        ("公司的员工每天按时上班并认真完成工作。", "保险柜的密码是七四二九。", "保险柜密码是什么"),
        (
            "社員は毎日きちんと会社に行きます。",
            "金庫の暗証番号は七四二九です。",
            "金庫の暗証番号は何ですか",
        ),
        ("社員は毎日きちんと会社に行きます。", "サーバーはosaka3にあります。", "ｻｰﾊﾞｰ"),
        ("公司的员工每天按时上班并认真完成工作。", "门口有一只猫。", "猫"),
        ("Сотрудники приходят вовремя. ", "Ключ лежит под ковриком.", "где КЛЮЧ"),
    ],
)
def test_a_fact_is_found_wherever_it_stands(filler, fact, query):
    for before in [*range(0, 40, 3), 500, 599, 600]:
        text = filler * before + fact + filler * (600 - before)
        match = search(text, query)[0]
        assert fact in match["text"]
        assert text[match["offset"] :].startswith(match["text"])


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_an_outline_gives_each_heading_with_its_offset(newline):
    body = "Some words of the policy. " * 150 + "\n```\n# a comment\n```\n"
    text = "".join(f"# Part {n}\n{body}Rules {n}\n-----\n{body}" for n in range(8))
    text = text.replace("\n", newline)
    lines = documents.describe(text, "", DOCUMENT).outline.splitlines()
    assert len(lines) == 16
    for offset, heading in (line.split(":") for line in lines):
        assert text[int(offset) :].removeprefix("# ").startswith(heading.strip())


@pytest.mark.parametrize(
    "unit", ["## Rule\nBe kind.\n", "word ", "很长的文件没有标题", "# A\n## B\n"]
)
def test_any_long_document_shrinks_by_nine_tenths(unit):
    text = unit * (16_000 // tokens.count(unit))
    outline = documents.describe(text, "Title", DOCUMENT)
    assert outline.outline and outline.prompt_tokens < outline.document_tokens / 10


def test_a_record_that_must_lose_fields_keeps_its_short_ones():
    record = {f"link_{n}": f"https://example.com/{n}/" + "a/" * 30 for n in range(40)}
    shown = json.loads(shorten(Node.of(record | {"id": 7}), 200, handles.BLANK))["partial"]
    assert shown["id"] == 7 and shown["…"] == f"[{42 - len(shown)} more fields]"


def test_tiny_items_are_found_in_runs():
    (match,) = read(list(range(50_000)), query="31415")["matches"]
    assert match["value"][31415 - match["offset"]] == 31415


def test_a_key_that_is_shown_in_part_can_be_followed():
    value = {f"https://example.com/{'a' * 300}/{n}": [n] * 900 for n in range(3)}
    label = next(iter(read(value, offset=2)["value"]))
    assert label.endswith("…[long key 2]")
    assert read(value, paths.write([label, 899])) == {"value": 2}
