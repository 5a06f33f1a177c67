"""The command line. A command is imported only when it is used, so each starts quickly."""

import gc
import io
import os
import signal
import sys

from cyclopts import App, CycloptsError, Parameter, config

from toolcar.core.failure import SetupError


def _with_pointer_to_help(error: CycloptsError) -> object:
    from rich.text import Text

    command = " ".join(["toolcar", *(error.command_chain or ())])
    return Text(f"{error}\n`{command} --help` shows what it takes.")


app = App(
    name="toolcar",
    help="Runs a language model's tool calls under contracts and real deadlines.",
    config=config.Env("TOOLCAR_", command=False),
    default_parameter=Parameter(negative=()),
    error_formatter=_with_pointer_to_help,
    result_action="sys_exit",
)
for name, summary in {
    "init": "Write a tool folder to start from.",
    "serve": "Serve a folder's tools.",
    "list": "List the tools of a sidecar or a folder.",
    "call": "Call one tool.",
    "export": "Print the tools' definitions in a provider's format.",
    "check": "Report what providers would reject, token costs and breaking changes.",
    "trim": "Shorten a conversation to a token budget.",
    "replay": "Run a recording against a tool folder.",
    "report": "Report on one recording, or compare two.",
    "protos": "Write out the .proto files that contracts and clients import.",
}.items():
    app.command(f"toolcar.cli.{name}_command:run", name=name, help=summary, sort_key=len(list(app)))


def main() -> None:
    # gRPC's core would write unstructured lines, and has no fork to prepare for.
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
    # JSON is UTF-8 whatever the locale, and an export must have the same bytes everywhere.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    # Start-up builds much and drops little.
    gc.set_threshold(10_000)
    try:
        app()
    except SetupError as error:
        sys.exit(f"{error}")
    except BrokenPipeError:  # as in `toolcar list | head`
        os._exit(128 + signal.SIGPIPE)
