"""The changes that may leave the JSON as it was, but break callers of a typed rpc."""

from collections.abc import Iterator

from toolcar.core.schema import ENUM_NUMBERS, MAP_KEY, PROTO_NUMBER, PROTO_TYPE, Schema


def field_changes(old: Schema, new: Schema) -> Iterator[str]:
    # A field with a number came from Protobuf, so what it lacks is known too.
    is_field = PROTO_NUMBER in old
    olds, news = _on_the_wire(old), _on_the_wire(new)
    for what, was in olds.items():
        if (was or is_field) and was != (now := news[what]):
            change = f"Its {what} went from {was or 'none'} to {now or 'none'}"
            yield f"{change}, which breaks typed callers."


def enum_changes(olds: list[Schema], news: list[Schema]) -> Iterator[str]:
    numbers = _enum_numbers(news)
    for name, number in _enum_numbers(olds).items():
        if numbers.get(name, number) != number:
            yield f"The number of {name} changed, which breaks typed callers."


def _on_the_wire(node: Schema) -> dict[str, object]:
    return {
        "field number": node.get(PROTO_NUMBER),
        "Protobuf type": node.get(PROTO_TYPE),
        "keys' Protobuf type": node.get(MAP_KEY, {}).get(PROTO_TYPE),
    }


def _enum_numbers(forms: list[Schema]) -> dict[str, int]:
    return {name: number for form in forms for name, number in form.get(ENUM_NUMBERS, {}).items()}
