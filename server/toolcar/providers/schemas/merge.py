"""Folds `allOf`, and a reference's siblings, into one node."""

from toolcar.core.schema import ONEOFS, WORDED_RULES, Schema
from toolcar.providers.schemas.walk import without

_WORDING = ("title", "description", "default", "examples", "deprecated", "$comment")
LOWER_BOUNDS = ("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties")
UPPER_BOUNDS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")
# Keywords that change each other's meaning, so that two nodes cannot each bring a part.
_ENTANGLED = ({"if", "then", "else"}, {"contains", "minContains", "maxContains"})


def flatten(node: Schema) -> Schema:
    result = without(node, "allOf")
    for branch in node.get("allOf", ()):
        result = merge(result, branch)
    return result


def merge(node: Schema, other: Schema) -> Schema:
    """One node with the rules of both, or `allOf` where they clash. The first's wording wins."""
    unmerged = {**node, "allOf": [*node.get("allOf", ()), other]}
    if any(group & node.keys() and group & other.keys() for group in _ENTANGLED):
        return unmerged
    merged = other | node
    for key in node.keys() & other.keys():
        ours, theirs = node[key], other[key]
        if ours == theirs:
            continue
        if key in LOWER_BOUNDS or key in UPPER_BOUNDS:
            merged[key] = max(ours, theirs) if key in LOWER_BOUNDS else min(ours, theirs)
        elif key in ("required", ONEOFS, WORDED_RULES):
            merged[key] = theirs + [item for item in ours if item not in theirs]
        elif key == "enum":
            merged[key] = [value for value in ours if value in theirs]
        elif key == "properties":
            merged[key] = theirs | {k: merge(v, theirs.get(k, {})) for k, v in ours.items()}
        elif key not in _WORDING and not key.startswith("x-"):
            return unmerged
    return merged
