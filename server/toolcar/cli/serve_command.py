from __future__ import annotations

import shlex
import sys
from functools import partial
from pathlib import Path
from typing import Annotated

import jiter
import uvloop
from cyclopts import Parameter

from toolcar.access.settings import AccessSettings
from toolcar.app.settings import Settings
from toolcar.cli.samples import sample_arguments
from toolcar.cli.variables import check_variables
from toolcar.core.tool import Tool
from toolcar.executors.python.warden_link import WardenLink


def run(
    folder: Annotated[Path, Parameter(name="DIR")],
    /,
    *,
    settings: Settings = Settings(),  # noqa: B008
) -> None:
    """Serve a folder's tools. Each flag is also a TOOLCAR_* variable."""
    # First, so that it starts while this process imports the rest.
    warden = WardenLink(settings.workers)
    from toolcar.app.serving import serve
    from toolcar.telemetry.logs import start_logging

    start_logging(settings.log_format, settings.log_level)
    check_variables(settings)
    uvloop.run(serve(folder, settings, warden, partial(_print_a_first_call, settings.access)))


def _print_a_first_call(access: AccessSettings, addresses: list[str], tools: list[Tool]) -> None:
    # A line that people paste unread should change nothing.
    tool = next((tool for tool in tools if tool.side_effect_free), None)
    arguments = tool and sample_arguments(tool.contract.input_schema)
    words = ["list"]
    if tool and arguments is not None:
        words = ["call", tool.name, jiter.to_json(arguments).decode()]
    command = (
        [sys.argv[0]] if Path(sys.argv[0]).name == "toolcar" else [sys.executable, "-m", "toolcar"]
    )
    words += ["--address", addresses[0]]
    if access.tls_cert and not addresses[0].startswith("unix:"):
        words += ["--ca", "CA.pem", *["--client-cert", "CLIENT.pem"] * bool(access.tls_client_ca)]
    if access.token or access.tokens_file or access.jwks_url or access.jwt_key:
        words += ["--token", "TOKEN"]
    count = f"{len(tools)} tool{'s' * (len(tools) != 1)}"
    # In one write, or a line of the log could land inside it.
    text = f"Serving {count}. In another terminal, try:\n  {shlex.join([*command, *words])}\n"
    print(text, end="", flush=True)
