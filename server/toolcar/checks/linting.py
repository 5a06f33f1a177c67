"""What a provider would refuse, and what would serve a model badly."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from toolcar.checks.finding import Finding
from toolcar.checks.forms import Forms
from toolcar.context.handles import BUILT_IN
from toolcar.core.failure import field_path
from toolcar.core.schema import ZERO, Schema
from toolcar.core.tool import Tool
from toolcar.providers import aliases, export, property_aliases
from toolcar.providers.objections import objections, strict_losses
from toolcar.providers.schemas.walk import fits_type, values_of

# A definition is paid for in every request.
_MANY_TOKENS = 1000


def lint(tools: Sequence[Tool], costs: Mapping[str, int]) -> list[Finding]:
    """Findings about all the tools together, then about each. `costs` are from `token_costs`."""
    findings = [Finding(tool, "", severity, text) for tool, severity, text in objections(tools)]
    for name, alias in aliases(tool.name for tool in tools).items():
        message = f"Some providers refuse this name, so models see it as `{alias}`."
        findings.append(Finding(name, "", "note", message))
    for name, providers, reason in strict_losses(tools):
        findings.append(Finding(name, "", "note", f"No strict mode for {providers}: {reason}."))
    for name, cost in costs.items():
        if cost > _MANY_TOKENS:
            message = f"Its definition adds about {cost:,} tokens to every request."
            findings.append(Finding(name, "", "warning", message))
    for tool in tools:
        if tool.origin != BUILT_IN:  # The folder's author could do nothing about those.
            findings += [*_of_input(tool), *_of_output(tool)]
    order = {tool.name: position for position, tool in enumerate(tools)}
    return sorted(dict.fromkeys(findings), key=lambda finding: order.get(finding.tool, -1))


def token_costs(tools: Sequence[Tool], count_tokens: Callable[[str], int]) -> dict[str, int]:
    """The tokens in each tool's definition for OpenAI. Providers add framing of their own."""
    names = aliases(tool.name for tool in tools)
    return {tool.name: count_tokens(export([tool], "openai", names)) for tool in tools}


def _of_input(tool: Tool) -> Iterator[Finding]:
    if not tool.description.strip():
        message = "It has no description, so a model must guess when to use it."
        yield Finding(tool.name, "", "warning", message)
    for alias, key in property_aliases(tool.contract.input_schema).items():
        message = f"Anthropic and Bedrock refuse this key, so their models see it as `{alias}`."
        yield Finding(tool.name, f"input.{key}", "note", message)
    for path, forms in Forms(tool.contract.input_schema).walk():
        field = field_path(("input", *path))
        if path and path[-1] is not None and not any(form.get("description") for form in forms):
            yield Finding(tool.name, field, "warning", "It has no description.")
        if any(map(_default_hides_zero, forms)):
            message = "A typed rpc that sends its zero gets the default. Mark it `optional`."
            yield Finding(tool.name, field, "warning", message)
        if forms and all(map(_accepts_nothing, forms)):
            message = "No value is valid: none in its enum is of its type."
            yield Finding(tool.name, field, "error", message)


def _of_output(tool: Tool) -> Iterator[Finding]:
    for path, forms in Forms(tool.contract.output_schema).walk():
        if any(map(_passes_everything, forms)):
            message = "Everything below it reaches the model. Declare the fields that should."
            yield Finding(tool.name, field_path(("output", *path)), "warning", message)


def _default_hides_zero(form: Schema) -> bool:
    scalar = form.get("type") not in ("array", "object")
    return scalar and ZERO in form and bool(form.get("default", form[ZERO]) != form[ZERO])


def _accepts_nothing(form: Schema) -> bool:
    values = values_of(form)
    return values is not None and not any(fits_type(value, form) for value in values)


def _passes_everything(form: Schema) -> bool:
    match form.get("type"):
        case "object":
            declares = "properties" in form or "patternProperties" in form
            return form.get("additionalProperties", not declares) is True
        case "array":
            return "items" not in form and "prefixItems" not in form
    closed = form.get("additionalProperties") is False
    return not closed and not {"type", "not", "properties", "items"} & form.keys()
