import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

ORDER = {"state": "open", "paid": False, "lines": []}


def make(kinds, message, source):
    return kinds.call(f"make_{message}", {"source": source})


@pytest.mark.parametrize(
    "source",
    [
        "{'state': 'open', 'paid': False, 'note': None} | {f'f{n}': n for n in range(500)}",
        "Order('open', False)",
        "OrderModel(state='open', paid=False)",
        "types.SimpleNamespace(state='open', paid=0, secret=1)",
        "collections.namedtuple('Row', 'state paid secret')('open', False, 1)",
    ],
)
def test_only_declared_fields_come_out_of_any_record(kinds, source):
    assert make(kinds, "order", source).value == ORDER


extras = st.dictionaries(st.text("xyz", min_size=1), st.integers() | st.lists(st.text()))


@settings(derandomize=True, deadline=None, max_examples=50)
@given(extras, st.lists(extras, max_size=3))
def test_only_declared_fields_come_out_at_every_depth(kinds, outer, inner):
    line = {"sku": "ab", "quantity": 2}
    raw = ORDER | outer | {"lines": [line | more for more in inner]}
    assert make(kinds, "order", repr(raw)).value == ORDER | {"lines": [line] * len(inner)}


@pytest.mark.parametrize(
    ("field", "source", "expected"),
    [
        ("text", "uuid.UUID(int=1)", "00000000-0000-0000-0000-000000000001"),
        ("text", "decimal.Decimal('19.90')", "19.90"),
        ("text", "datetime.date(2030, 1, 2)", "2030-01-02"),
        ("small", "decimal.Decimal(7)", 7),
        ("real", "decimal.Decimal('0.5')", 0.5),
        ("real", "float('nan')", "NaN"),
        ("big", "-2**63", str(-(2**63))),
        ("colour", "Colour.BLUE", "BLUE"),
        ("colours", "(n for n in [1, 'BLUE'])", ["RED", "BLUE"]),
        ("moment", "datetime.datetime(2030, 1, 2)", "2030-01-02T00:00:00Z"),
        ("span", "datetime.timedelta(minutes=-10)", "-600s"),
        (
            "free",
            "{'at': datetime.date(2030, 1, 2), 'ids': {2**60}}",
            {"at": "2030-01-02", "ids": [str(2**60)]},
        ),
    ],
)
def test_the_values_of_real_code_are_converted(kinds, field, source, expected):
    outcome = make(kinds, "everything", f"{{'flag': True, '{field}': {source}}}")
    assert outcome.value[field] == expected


@pytest.mark.parametrize(
    ("source", "names"), [("['a']", ["a"]), ("None", []), ("{'names': ['b']}", ["b"])]
)
def test_a_bare_value_fills_a_message_of_one_field(kinds, source, names):
    assert make(kinds, "names", source).value == {"names": names}


@pytest.mark.parametrize(
    ("source", "hint"),
    [
        ("{'paid': True}", "state is missing or None; return it, or mark it `optional`"),
        ("{'state': 'open'}", "paid is missing"),
        ("{'state': ['marker'], 'paid': True}", "state must be a string"),
        ("{'state': 'marker' * 5, 'paid': True}", "state must be at most 10"),
        ("{'state': '\\ud800', 'paid': True}", "not valid Unicode"),
        (
            "{'state': '', 'paid': True, 'lines': [{'sku': 'ab', 'quantity': 1.5}]}",
            "lines[0].quantity",
        ),
        ("'marker'", "the result must be a dict"),
        ("None", "the result must be a dict"),
    ],
)
def test_a_result_that_breaks_the_contract_gives_the_fallback(kinds, source, hint):
    outcome = make(kinds, "order", source)
    error = outcome.error
    assert (error.code.name, error.execution.name) == ("INVALID_OUTPUT", "EXECUTION_FINISHED")
    assert error.next_action.name == "NEXT_ACTION_USE_FALLBACK"
    assert error.fallback_reply == "Orders are unavailable."
    assert json.loads(outcome.content)["fallback"] == {"state": "unknown"}
    assert hint in kinds.logged(error)["hint"]
    assert "marker" not in kinds.log + outcome.content


def test_a_result_past_the_limit_is_refused(kinds):
    error = make(kinds, "names", "['x' * 65 * 2**20]").error
    assert "--max-result-bytes" in kinds.logged(error)["hint"]
    assert error.fallback_reply
