"""One pass over a parsed reply, for what parsing gets wrong without a word.

A declared field that came with another wire type would be read as zero, so it is refused.
A 32-bit float has gained digits, so it is put back as it was written.
"""

from collections.abc import Callable
from typing import Any

from protobuf import DescFieldValueList, DescFieldValueMap, DescMessage, Registry, ScalarType

from toolcar.contracts.proto.descriptors import element_of
from toolcar.contracts.proto.json_forms import shortest_float
from toolcar.shaping import BadResult

_PROBLEM = "does not have its declared type; compare the contract with the upstream's"
# The shortest form of the largest float is beyond the range of one.
_NEARLY_LARGEST = 3.4e38

# Takes a message that was parsed with its unknown fields. Raises BadResult.
Check = Callable[[Any], None]


class Checks:
    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._checks: dict[str, Check] = {"google.protobuf.Any": self._check_packed}

    def check_of(self, message: DescMessage) -> Check:
        if known := self._checks.get(message.type_name):
            return known
        names = {field.number: field.name for field in message.fields}
        floats = [field for field in message.fields if element_of(field) is ScalarType.FLOAT]
        below: list[tuple[Any, bool, bool, Check]] = []

        def check(value: Any) -> None:
            # The parser files such a field among the unknown ones, which have no public reader.
            if (unknown := value._unknown_fields) and not names.keys().isdisjoint(unknown):
                raise BadResult(_PROBLEM, names[min(names.keys() & unknown)])
            for field in floats:
                if field in value:
                    _shorten(value, field)
            for field, is_list, is_map, check_item in below:
                if field in value:
                    held = value[field]
                    try:
                        for item in held if is_list else held.values() if is_map else (held,):
                            check_item(item)
                    except BadResult as error:
                        if is_list or is_map:
                            error.under(None)
                        raise error.under(field.name) from None

        self._checks[message.type_name] = check
        for field in message.fields:
            if isinstance(element := element_of(field), DescMessage):
                is_list = isinstance(field.value, DescFieldValueList)
                is_map = isinstance(field.value, DescFieldValueMap)
                below.append((field, is_list, is_map, self.check_of(element)))
        return check

    def _check_packed(self, value: Any) -> None:
        if message := self._registry.message(value.type_url.rpartition("/")[2]):
            self.check_of(message)(message.type.from_binary(value.value))


def _shorten(holder: Any, key: Any) -> None:
    if not isinstance(held := holder[key], float):
        for each in list(held.keys()) if hasattr(held, "keys") else range(len(held)):
            _shorten(held, each)
    elif abs(held) < _NEARLY_LARGEST:
        holder[key] = shortest_float(held)
