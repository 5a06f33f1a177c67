"""The part of JSON Schema that Gemini documents for `parametersJsonSchema`."""

from toolcar.core.schema import Schema
from toolcar.providers.schemas.prose import into_description, with_sentences
from toolcar.providers.schemas.references import recursive, uses
from toolcar.providers.schemas.simplify import simplify
from toolcar.providers.schemas.strict import contradicts_itself, isolate_reference
from toolcar.providers.schemas.walk import map_children, types_of, without

_KEYWORDS = (
    *("type", "description", "format", "enum", "minimum", "maximum", "anyOf", "$ref", "$defs"),
    *("items", "prefixItems", "minItems", "maxItems"),
    *("properties", "required", "additionalProperties"),
)


def parameters(schema: Schema) -> Schema:
    simple = simplify(schema)
    endless = recursive(simple.get("$defs", {}))

    def visit(node: Schema) -> Schema:
        node = isolate_reference(_restricted(node))
        return map_children(_required_where_possible(node, endless), visit)

    return visit(simple)


def _restricted(node: Schema) -> Schema:
    if "const" in node:
        node = {"type": types_of(node)[0], **without(node, "const"), "enum": [node["const"]]}
    if "oneOf" in node and "anyOf" not in node:
        node = {**without(node, "oneOf"), "anyOf": node["oneOf"]}
    refused = [key for key in node if key not in _KEYWORDS]
    # Gemini also refuses an empty string there.
    plain = all(type(value) in (str, int, float) and value != "" for value in node.get("enum", ()))
    if not plain or contradicts_itself(node):
        refused.append("enum")
    if "patternProperties" in node:  # Without it, this would apply to those keys too.
        refused.append("additionalProperties")
    return into_description(node, refused)


def _required_where_possible(node: Schema, endless: set[str]) -> Schema:
    """Gemini unrolls recursion, and so takes it only through properties that are not required."""
    if "required" not in node:
        return node
    properties = dict(node.get("properties", {}))
    kept = []
    for name in node["required"]:
        if name not in properties:
            node = with_sentences(node, f"Must have {name}.")
        elif endless.intersection(uses(properties[name])):
            properties[name] = with_sentences(properties[name], "Required.")
        else:
            kept.append(name)
    node = {**node, "properties": properties} if properties else node
    return {**node, "required": kept} if kept else without(node, "required")
