from __future__ import annotations

import dataclasses
import difflib
import os
import shlex
import sys
from pathlib import Path
from typing import Annotated

import jiter
import uvloop
from cyclopts import Parameter

from toolcar.app.settings import Settings
from toolcar.cli.samples import sample_arguments
from toolcar.core.failure import SetupError
from toolcar.core.tool import Tool
from toolcar.executors.python.warden_link import WardenLink


def run(
    folder: Annotated[Path, Parameter(name="DIR")],
    /,
    *,
    settings: Settings = Settings(),  # noqa: B008
) -> None:
    """Serve a folder's tools. Each flag is also a TOOLCAR_* variable."""
    _refuse_misspelt_variables(settings)
    # First, so that it starts while this process imports the rest.
    warden = WardenLink(settings.workers)
    from toolcar.app.serving import serve
    from toolcar.telemetry.logs import start_logging

    start_logging(settings.log_format, settings.log_level)
    uvloop.run(serve(folder, settings, warden, _print_a_first_call))


def _refuse_misspelt_variables(settings: Settings) -> None:
    """A misspelt TOOLCAR_TOKENS_FILE must not leave the sidecar open.

    Names that are unlike any setting pass: Kubernetes sets such ones for a Service.
    """
    groups = [settings, *filter(dataclasses.is_dataclass, vars(settings).values())]
    known = {name.upper() for group in groups for name in vars(group)}
    for variable in os.environ:
        name = variable.removeprefix("TOOLCAR_")
        if name == variable or name in known or name.removeprefix("NO_") in known:
            continue
        if near := difflib.get_close_matches(name.upper(), known, 1, 0.88):
            raise SetupError(f"{variable} is not a setting. Did you mean TOOLCAR_{near[0]}?")


def _print_a_first_call(addresses: list[str], tools: list[Tool]) -> None:
    # A line that people paste unread should change nothing.
    tool = next((tool for tool in tools if tool.side_effect_free), None)
    arguments = tool and sample_arguments(tool.contract.input_schema)
    words = ["list"]
    if tool and arguments is not None:
        words = ["call", tool.name, jiter.to_json(arguments).decode()]
    command = (
        [sys.argv[0]] if Path(sys.argv[0]).name == "toolcar" else [sys.executable, "-m", "toolcar"]
    )
    line = shlex.join([*command, *words, "--address", addresses[0]])
    print(
        f"Serving {len(tools)} tool{'s' * (len(tools) != 1)}. In another terminal, try:\n  {line}",
        flush=True,
    )
