"""What an export cannot mend, for `toolcar check` to report."""

from collections.abc import Iterator, Sequence
from typing import Literal

from toolcar.core.tool import Tool
from toolcar.providers import anthropic_strict, openai_strict
from toolcar.providers.schemas.references import depth
from toolcar.providers.schemas.simplify import simplify
from toolcar.providers.schemas.strict import NotStrict

_OPENAI_TOOLS = 128
_OPENAI_DESCRIPTION = 1024
_GEMINI_TOOLS = 512
_GEMINI_DEPTH = 32


def objections(tools: Sequence[Tool]) -> Iterator[tuple[str, Literal["error", "warning"], str]]:
    """A tool's name, or none for the whole request, how sure the refusal is, and why."""
    for provider, limit in (("OpenAI", _OPENAI_TOOLS), ("Gemini", _GEMINI_TOOLS)):
        if len(tools) > limit:
            # Only a warning, since a request need not carry them all.
            problem = f"{provider} takes {limit} tools in a request, and there are {len(tools)}."
            yield "", "warning", f"{problem} List them with a query."
    for tool in tools:
        if len(tool.description) > _OPENAI_DESCRIPTION:
            problem = f"Its description has over {_OPENAI_DESCRIPTION:,} characters"
            yield tool.name, "warning", f"{problem}, which OpenAI has been reported to refuse."
        if depth(simplify(tool.contract.input_schema)) > _GEMINI_DEPTH:
            yield tool.name, "error", f"Gemini refuses input nested over {_GEMINI_DEPTH} deep."


def strict_losses(tools: Sequence[Tool]) -> Iterator[tuple[str, str, str]]:
    """A tool's name, the providers for which it is not strict, and why."""
    for tool, (_, claude) in zip(tools, anthropic_strict.inputs(tools, True), strict=True):
        try:
            openai_strict.strict_schema(simplify(tool.contract.input_schema))
        except NotStrict as reason:
            if str(reason) == claude:
                yield tool.name, "OpenAI, Anthropic and Bedrock", claude
                continue
            yield tool.name, "OpenAI", str(reason)
        if claude:
            yield tool.name, "Anthropic and Bedrock", claude
