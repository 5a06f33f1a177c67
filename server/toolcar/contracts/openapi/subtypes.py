"""Spells out what a discriminator implies: where a base type is named, any subtype may stand."""

import contextlib
from collections.abc import Iterator
from typing import Any

from toolcar.contracts.openapi.spec import MALFORMED, Node, Spec, Unsupported

_SCHEMAS = "#/components/schemas/"
_UNIONS = ("oneOf", "anyOf")

# For a schema's identity: the name of each heir, its `allOf`, and the schema's place in that.
_Heirs = dict[int, list[tuple[str, list[Node], int]]]


def spell_out_subtypes(spec: Spec) -> None:
    """Turn each base type into a union, in place. Its heirs inherit from a copy, `NAME.base`."""
    named = dict(_named_schemas(spec))
    # By identity, since a schema may have several names.
    bases = {id(node): name for name, node in named.items() if "discriminator" in node}
    heirs: _Heirs = {}
    for name, node in named.items() if bases else ():
        with _if_readable():
            for place, parent in enumerate(parents := node.get("allOf") or []):
                heirs.setdefault(id(spec.resolve(parent)), []).append((name, parents, place))

    for name in bases.values():
        with _if_readable():
            base = named[name]
            descendants = _descendants(base, named, heirs)
            subtypes = dict.fromkeys([*_mapped(base), *map(_reference, descendants)])
            others = [{"$ref": each} for each in subtypes if _target(spec, each, base) is not base]
            union = {key: base[key] for key in _UNIONS if key in base}
            if not (descendants if union else others):
                continue
            own = {key: rule for key, rule in base.items() if key not in ("discriminator", *union)}
            spec.root["components"]["schemas"][f"{name}.base"] = own
            to_own = {"$ref": _reference(f"{name}.base")}
            for _, parents, place in heirs.get(id(base), ()):
                parents[place] = to_own
            base.clear()
            base |= {"allOf": [to_own], **union} if union else {"anyOf": [*others, to_own]}
            base["discriminator"] = {}


def _named_schemas(spec: Spec) -> Iterator[tuple[str, Node]]:
    with _if_readable():
        for name, node in spec.root["components"]["schemas"].items():
            with _if_readable():
                yield name, spec.resolve(node)


def _descendants(base: Node, named: dict[str, Node], heirs: _Heirs) -> list[str]:
    found: list[str] = []
    for node in (pending := [base]):
        for name, _, _ in heirs.get(id(node), ()):
            if name not in found:
                found.append(name)
                pending.append(named[name])
    return found


def _mapped(base: Node) -> list[str]:
    """A mapping's value is a reference, or the name of a schema."""
    rules = base["discriminator"]
    values = (rules.get("mapping") or {}).values() if isinstance(rules, dict) else ()
    return [value if "/" in value or "#" in value else _reference(value) for value in values]


def _target(spec: Spec, reference: str, default: Node) -> Node:
    with _if_readable():
        return spec.resolve({"$ref": reference})
    return default


def _reference(name: str) -> str:
    return _SCHEMAS + name.replace("%", "%25").replace("~", "~0").replace("/", "~1")


def _if_readable() -> contextlib.AbstractContextManager[Any]:
    """A broken schema is reported with the operations that use it."""
    return contextlib.suppress(Unsupported, *MALFORMED)
