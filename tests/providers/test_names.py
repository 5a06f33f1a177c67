from hypothesis import given, settings
from hypothesis import strategies as st

from providers.judges import NAME
from providers.samples import STRING, input_of, record
from toolcar.providers import aliases, property_aliases


def test_only_invalid_names_get_an_alias():
    assert aliases(["ok", "math.sum", "3d"]) == {"math.sum": "math_sum", "3d": "_3d"}


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.lists(st.text("a._1é\n", min_size=1, max_size=3) | st.text("a.", min_size=63), unique=True)
)
def test_aliases_are_valid_unique_and_independent_of_order(names):
    mapping = aliases(names)
    shown = {mapping.get(name, name) for name in names}
    assert len(shown) == len(names) and all(map(NAME.fullmatch, shown))
    assert mapping == aliases(reversed(names))


def test_keys_that_claude_refuses_are_mapped_reversibly():
    keys = ["$top", "top", "filter[id]"]
    schema = {"$ref": "#/$defs/A", "$defs": {"A": record(keys, **dict.fromkeys(keys, STRING))}}
    back = property_aliases(schema)
    for format in ("anthropic", "bedrock"):
        shown = input_of(schema, format)
        assert [back.get(key, key) for key in shown["properties"]] == keys
        assert shown["required"] == list(shown["properties"])
    assert back["filter_id"] == "filter[id]"
    assert list(input_of(schema, "openai")["properties"]) == keys
