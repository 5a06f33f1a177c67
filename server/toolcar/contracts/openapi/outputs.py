"""Finds what an operation answers with, and so what may reach the model."""

from collections.abc import Sequence, Set
from typing import Any, NamedTuple

from toolcar.contracts.openapi.operations import Operation
from toolcar.contracts.openapi.plans import WITHHELD_ERROR, ReplyPlan, bare_type, is_json
from toolcar.contracts.openapi.schemas import ResponseRewriter, types_of
from toolcar.contracts.openapi.spec import Node, Spec, Unsupported
from toolcar.core.references import BRANCHES
from toolcar.core.schema import Schema
from toolcar.shaping.allowlist import fields_schema

# A media type, and its schema if it has one.
Offer = tuple[str, Any]

_ANYTHING = "*/*"
# In some specs every response leads to most of the others. Such a schema is of no use to a
# reader, and compiling it for each operation would take minutes.
_MAX_EXPORTED_DEFINITIONS = 24
# What a reply without a body gives, or one of which nothing is declared.
_STATUS = {"http_status": {"additionalProperties": False}}


class UnknownField(Exception):
    def __init__(self, name: str, known: Sequence[str]) -> None:
        self.name, self.known = name, list(map(str, known))


class Outputs(NamedTuple):
    # It promises only what is checked.
    schema: Schema
    reply: ReplyPlan
    # For statuses that differ, so that what one declares lets nothing through in another.
    by_status: dict[int, ReplyPlan]


def read_outputs(
    operation: Operation, rewriter: ResponseRewriter, output_fields: Sequence[str] | None
) -> Outputs:
    successes = _successes(operation, rewriter.spec)
    offers = [offer for each in successes.values() for offer in each]
    schema, reply = _read_offers(offers, rewriter, output_fields)
    if offers and reply.accept == _ANYTHING and operation.method == "GET":
        raise Unsupported(f"it answers only with: {', '.join(dict(offers))}")
    by_status = {
        int(status): _read_offers([o for o in own if is_json(o[0])], rewriter, None)[1]
        for status, own in successes.items()
        if status.isdecimal() and own != offers and output_fields is None and reply.allowlist
    }
    return Outputs(schema, reply, by_status)


def _read_offers(
    offers: list[Offer], rewriter: ResponseRewriter, output_fields: Sequence[str] | None
) -> tuple[Schema, ReplyPlan]:
    json_types = [media_type for media_type, _ in offers if is_json(media_type)]
    schemas = [
        schema for media_type, schema in offers if is_json(media_type) and schema is not None
    ]
    declared = {"anyOf": schemas} if len(schemas) > 1 else schemas[0] if schemas else None
    parts = rewriter.parts(declared, BRANCHES)
    types = {name for part in parts for name in _types(part)}
    accept = ", ".join(dict.fromkeys(t for t in json_types if "*" not in t)) or "application/json"

    if output_fields is not None:
        wanted = fields_schema(output_fields)
        allowlist = rewriter.standalone(_within_spec(wanted, [declared], rewriter))
        schema, plan = _exported(wanted, types, accept, allowlist, records_only=True)
        asked = wanted.get("properties", {}).keys()
        return schema, plan._replace(needs_a_field=_needs_a_field(schemas, rewriter, asked))
    if declared is not None:
        allowlist = rewriter.rewrite(declared)
        allowlist = rewriter.standalone(allowlist if isinstance(allowlist, dict) else {})
        shown = allowlist
        if len(allowlist.get("$defs", ())) > _MAX_EXPORTED_DEFINITIONS:
            names = [name for part in parts for name in part.get("properties") or ()]
            shown = {"properties": {name: {} for name in names}} if types == {"object"} else {}
        schema, plan = _exported(shown, types, accept, allowlist, records_only=False)
        return schema, plan._replace(needs_a_field=_needs_a_field(schemas, rewriter))

    texts = [bare_type(t) for t, schema in offers if _is_text(t, schema, rewriter)]
    if texts and not json_types:
        schema = {"type": ["string", "object"], "properties": _STATUS}
        return schema, ReplyPlan(", ".join(texts), None, (), frozenset(texts))
    schema = {"type": "object", "properties": _STATUS | {"note": {"type": "string"}}}
    return schema, ReplyPlan(accept if json_types else _ANYTHING, None, (), frozenset())


def _exported(
    shown: Schema, types: set[str], accept: str, allowlist: Schema, *, records_only: bool
) -> tuple[Schema, ReplyPlan]:
    kinds: tuple[type, ...] = ()
    if types == {"object"}:
        shown, kinds = {**shown, "type": "object"}, (dict,)
    elif types == {"array"} or (records_only and "items" in allowlist):
        kinds = (list,)
    elif records_only or types == {"object", "array"}:
        kinds = dict, list
    if "properties" in shown or "additionalProperties" in shown:
        notes: Schema = {"note": {}, WITHHELD_ERROR: {}}
        own = _STATUS | notes if shown.get("additionalProperties") is False else _STATUS
        shown = {**shown, "properties": own | shown.get("properties", {})}
    # Many APIs that promise a JSON string send it without its quotes.
    bare = ["text/plain", "application/json"] if types == {"string"} and not records_only else []
    return shown, ReplyPlan(accept, allowlist, kinds, frozenset(bare))


def _needs_a_field(
    schemas: list[Any], rewriter: ResponseRewriter, among: Set[str] | None = None
) -> bool:
    """Whether each of them, or else each branch of its union, requires a field that may pass."""

    def requires(node: Any) -> bool:
        names = rewriter.required(node)
        return bool(names if among is None else names & among)

    def unions(node: Any) -> list[Any]:
        return [p[key] for p in rewriter.parts(node) for key in ("anyOf", "oneOf") if p.get(key)]

    return bool(schemas) and all(
        requires(node) or any(all(map(requires, branches)) for branches in unions(node))
        for node in schemas
    )


def _successes(operation: Operation, spec: Spec) -> dict[str, list[Offer]]:
    responses, found = operation.node.get("responses") or {}, {}
    # Beside a success, `default` describes the errors.
    for status in [s for s in responses if s.startswith("2")] or responses.keys() & {"default"}:
        content = spec.resolve(responses[status] or {}).get("content") or {}
        found[status] = [(name, (media or {}).get("schema")) for name, media in content.items()]
    return found


def _types(part: Node) -> set[str]:
    implied = {"object"} if "properties" in part else {"array"} if "items" in part else set()
    return (types_of(part) or implied) - {"null"}


def _is_text(media_type: str, schema: Any, rewriter: ResponseRewriter) -> bool:
    """Whether the text is the result. No allowlist can be applied to a record in XML or CSV."""
    bare = bare_type(media_type)
    textual = bare.startswith("text/") or bare.endswith(("xml", "yaml"))
    structured = any(_types(part) & {"object", "array"} for part in rewriter.parts(schema))
    return textual and not structured and bare != "text/event-stream"


def _within_spec(wanted: Schema, nodes: list[Any], rewriter: ResponseRewriter) -> Schema:
    """Where a path ends, the spec's fields go on. Raises UnknownField for a step it rules out."""
    allowed = dict(wanted)
    parts = [part for node in nodes for part in rewriter.parts(node, BRANCHES)]
    types = {name for part in parts for name in _types(part)}
    items = [part.get("items", {}) for part in parts if "array" in _types(part)]
    if "items" in wanted:
        if types and not items:
            raise UnknownField("[]", [name for p in parts for name in p.get("properties") or ()])
        allowed["items"] = _within_spec(wanted["items"], items, rewriter)
    # A field of a list is that field of each of its items.
    parts += [part for node in items for part in rewriter.parts(node, BRANCHES)]
    known = [name for part in parts for name in part.get("properties") or ()]
    if known and not wanted:
        return {"anyOf": list(map(rewriter.rewrite, nodes))}
    others = [part["additionalProperties"] for part in parts if part.get("additionalProperties")]
    silent = others or (not known and (not types or types & {"object", "array"}))
    for name, below in wanted.get("properties", {}).items():
        if name not in known and not silent:
            raise UnknownField(name, known)
        fields = [p["properties"][name] for p in parts if name in (p.get("properties") or ())]
        below = _within_spec(below, fields or others, rewriter)
        allowed["properties"] = allowed["properties"] | {name: below}
    return allowed
