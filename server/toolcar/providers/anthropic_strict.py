"""Anthropic's strict mode, which Bedrock shares. Its limits are summed over the request."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from toolcar.core.schema import Schema
from toolcar.core.tool import Tool
from toolcar.providers.names import with_property_aliases
from toolcar.providers.schemas.references import recursive
from toolcar.providers.schemas.simplify import simplify
from toolcar.providers.schemas.strict import STRING_FORMATS, NotStrict, closed
from toolcar.providers.schemas.walk import DEFS, nodes, types_of, without

_BUDGET = Counter({"strict tools": 20, "optional parameters": 24, "parameters with a union": 16})
# Lookaround, flags, backreferences, word boundaries, Unicode classes, and counts from 100 up.
_HARD_PATTERN = re.compile(r"\(\?[^:]|\\[1-9bBkpPAzZ]|\{\d*,?\d{3,},?\}")


class Input(NamedTuple):
    schema: Schema
    # Why the schema is not the strict one; empty if it is.
    not_strict: str


def inputs(tools: Sequence[Tool], strict: bool) -> Iterator[Input]:
    """Each tool's input schema. Tools are made strict in order, as far as the budget goes."""
    spent: Counter[str] = Counter()
    for tool in tools:
        simple = with_property_aliases(simplify(tool.contract.input_schema))
        try:
            if not strict:
                raise NotStrict("it is turned off")
            if recursive(simple.get("$defs", {})):
                raise NotStrict("it is recursive")
            schema = closed(simple, _allows)
            total = spent + _cost(schema)
            for unit in total - _BUDGET:
                raise NotStrict(f"the request would have more than {_BUDGET[unit]} {unit}")
        except NotStrict as reason:
            yield Input(simple, str(reason))
        else:
            spent = total
            yield Input(schema, "")


def _allows(keyword: str, value: Any) -> bool:
    match keyword:
        case "format":
            return value in STRING_FORMATS or value == "uri"
        case "pattern":
            return not _HARD_PATTERN.search(value)
        case "minItems":
            return value in (0, 1)
    return keyword == "default" and value is not None


def _cost(schema: Schema) -> Counter[str]:
    """A definition counts each time that it is used, which is the cautious reading."""
    known: dict[str, Counter[str]] = {}

    def of(body: Schema) -> Counter[str]:
        cost: Counter[str] = Counter()
        for node in nodes(body):
            optional = node.get("properties", {}).keys() - node.get("required", ())
            cost["optional parameters"] += len(optional)
            cost["parameters with a union"] += "anyOf" in node or len(types_of(node)) > 1
            if name := node.get("$ref", "").removeprefix(DEFS):
                if name not in known:
                    known[name] = of(schema["$defs"][name])
                cost += known[name]
        return cost

    return Counter(["strict tools"]) + of(without(schema, "$defs"))
