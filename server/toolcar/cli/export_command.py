import difflib
import sys
from pathlib import Path
from typing import Annotated

import msgspec
from cyclopts import Parameter

from toolcar import providers
from toolcar.cli.files import read_text
from toolcar.cli.folders import tools_of
from toolcar.core.failure import SetupError


def run(
    folder: Annotated[Path, Parameter(name="DIR")],
    /,
    *,
    format: str = "json-schema",
    check: Path | None = None,
    strict: Annotated[bool, Parameter(negative="--no-strict")] = True,
) -> int:
    """Print the tools' definitions in a provider's format.

    Parameters
    ----------
    format
        openai, openai-responses, anthropic, gemini, bedrock, mcp, json-schema or openapi.
    check
        Print nothing, but fail with a diff if this earlier export is out of date.
    strict
        Ask for the provider's strict mode where a tool fits it.
    """
    if format.lower() not in providers.FORMATS:
        raise SetupError(f"--format must be one of: {', '.join(providers.FORMATS)}")
    tools = tools_of(folder)
    aliases = providers.aliases(tool.name for tool in tools)
    current = msgspec.json.format(providers.export(tools, format, aliases, strict=strict))
    if check is None:
        print(current)
        return 0
    try:
        committed = msgspec.json.format(read_text(check))
    except msgspec.DecodeError as error:
        raise SetupError(f"{check}: {error}. Write it again with `toolcar export`.") from None
    if msgspec.json.decode(committed) == msgspec.json.decode(current):
        return 0
    lines = committed.splitlines(), current.splitlines()
    print(*difflib.unified_diff(*lines, str(check), str(folder), lineterm=""), sep="\n")
    print(f"{check} is out of date. Write it again with `toolcar export`.", file=sys.stderr)
    return 1
