"""Chooses how an operation's body is sent, and which arguments make it up."""

from collections.abc import Set
from typing import get_args

from toolcar.contracts.openapi.operations import Operation
from toolcar.contracts.openapi.plans import Body, Encoding, Style, bare_type, is_json
from toolcar.contracts.openapi.schemas import RequestRewriter, types_of
from toolcar.contracts.openapi.spec import Node, Unsupported
from toolcar.core.references import BRANCHES
from toolcar.core.schema import Schema

# A body with none of these is no more than its fields.
_RULES_OVER_FIELDS = {
    *("anyOf", "oneOf", "not", "if", "enum", "const", "patternProperties", "propertyNames"),
    *("minProperties", "maxProperties", "dependentRequired", "dependentSchemas", "items"),
}
_BASE64 = {"type": "string", "contentEncoding": "base64", "description": "The bytes, in base64."}


def read_body(
    operation: Operation, rewriter: RequestRewriter, taken: Set[str], withheld: Set[str]
) -> tuple[Body, Schema]:
    """The body, and its arguments as `properties` and `required`."""
    declared = rewriter.spec.resolve(operation.node["requestBody"])
    media_type, media, encoding = _choose(declared.get("content") or {}, rewriter)
    node = media.get("schema") or {}
    every_field = {
        name: field
        for part in rewriter.parts(node, BRANCHES)
        for name, field in (part.get("properties") or {}).items()
    }
    styles = _styles(media, every_field, rewriter) if encoding in ("form", "multipart") else {}
    if encoding not in ("text", "binary"):
        flat = _flatten(node, rewriter)
        if flat is not None and not taken & (fields := flat["properties"]).keys():
            for name in fields.keys() & {n for n, s in styles.items() if s.name == "file"}:
                about = fields[name].get("description", "")
                fields[name] = {**fields[name], "description": f"{about} In base64.".strip()}
            return Body(media_type, encoding, None, tuple(fields), styles), flat
        if shared := withheld & every_field.keys():
            raise Unsupported(f"`{min(shared)}` is inside its body, where a model could set it")

    argument = "body"
    while argument in taken:
        argument = f"request_{argument}"
    schema = dict(_BASE64) if encoding == "binary" else rewriter.rewrite(node)
    if encoding != "json":
        schema = {**schema, "type": "string" if encoding in ("text", "binary") else "object"}
    required = [argument] if declared.get("required") is True else []
    body = Body(media_type, encoding, argument, (), styles)
    return body, {"properties": {argument: schema}, "required": required}


def _choose(content: Node, rewriter: RequestRewriter) -> tuple[str, Node, Encoding]:
    offers = [
        (media_type, media or {}, encoding)
        for media_type, media in content.items()
        if (encoding := _encoding(media_type, (media or {}).get("schema"), rewriter))
    ]
    if not offers:
        raise Unsupported(f"its body can only be sent as: {', '.join(content) or 'nothing'}")
    media_type, media, encoding = min(
        offers, key=lambda o: (get_args(Encoding).index(o[2]), o[0] != "application/json")
    )
    if "*" in media_type:
        concrete = {"json": "application/json", "text": "text/plain"}
        media_type = concrete.get(encoding, "application/octet-stream")
    return media_type, media, encoding


def _encoding(media_type: str, schema: Node | None, rewriter: RequestRewriter) -> Encoding | None:
    bare, parts = bare_type(media_type), rewriter.parts(schema, BRANCHES)
    if bare == "application/x-www-form-urlencoded":
        return "form"
    if bare.startswith("multipart/"):
        return "multipart" if bare == "multipart/form-data" else None
    if is_json(bare) and not ("*" in bare and _is_file(parts)):
        return "json"
    if any("properties" in part or types_of(part) - {"string"} for part in parts):
        return None
    if bare.startswith("text/") or bare.endswith(("xml", "yaml", "ndjson", "graphql")):
        return "text"
    return "text" if any(map(types_of, parts)) and not _is_file(parts) else "binary"


def _is_file(parts: list[Node]) -> bool:
    return any(part.get("format") == "binary" or "contentMediaType" in part for part in parts)


def _styles(media: Node, fields: Node, rewriter: RequestRewriter) -> dict[str, Style]:
    styles = {}
    for name, rules in (media.get("encoding") or {}).items():
        if {"style", "explode", "allowReserved"} & rules.keys():
            styles[name] = Style.of(rules, "form")
        elif is_json(rules.get("contentType", "")):
            styles[name] = Style("json")
    for name, field in fields.items():
        parts = rewriter.parts(field, BRANCHES)
        if _is_file(parts + [each for part in parts for each in rewriter.parts(part.get("items"))]):
            styles[name] = Style("file")
    return styles


def _flatten(node: Node, rewriter: RequestRewriter) -> Schema | None:
    """The fields of a plain object, or None if the body is more than that."""
    parts = rewriter.parts(node)
    if not any("properties" in part for part in parts) or any(
        _RULES_OVER_FIELDS & part.keys()
        or types_of(part) - {"object", "null"}
        or part.get("additionalProperties", False) is not False
        for part in parts
    ):
        return None
    versions: dict[str, list[Node]] = {}
    for part in parts:
        for name, field in (part.get("properties") or {}).items():
            versions.setdefault(name, []).append(field if isinstance(field, dict) else {})
    lists = [part["required"] for part in parts if isinstance(part.get("required"), list)]
    required = [name for names in lists for name in names]
    if not versions and not any(part.get("additionalProperties") is False for part in parts):
        return None
    fields: Node = {name: {} for name in required}
    fields |= {
        name: same[0] if len(same) == 1 else {"allOf": same} for name, same in versions.items()
    }
    flat: Schema = rewriter.rewrite({"properties": fields, "required": required})
    return {"required": [], **flat}
