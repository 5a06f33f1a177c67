"""Writes settings.md from the flags of `toolcar serve`. `make generate` runs it."""

from itertools import groupby
from pathlib import Path

from toolcar.cli import app

HEAD = """\
<!-- Written by settings.py. Change the flags' own help, then run `make generate`. -->

# Settings

These are the flags of `toolcar serve DIR`. Each is also a variable: `--max-workers` is
`TOOLCAR_MAX_WORKERS`, and `--no-repair` is `TOOLCAR_REPAIR=false`. A flag wins over its variable.
`TOOLCAR_LISTEN` takes several addresses with commas between them. Workers inherit none of these
variables.

A tool's own settings are in [Writing tools](tools.md#settings), those of `[upstreams.NAME]` in
[Upstreams](upstreams.md), and the `OTEL_*` variables in [Observability](observability.md).
`toolcar COMMAND --help` describes the other commands.
"""


def row(flag):
    name, default, help = flag.name, flag.field_info.default, flag.parameter.help
    if default is True:
        return f"| `--no-{name[2:]}` | | Do not {help[0].lower()}{help[1:]} |"
    shown = f"{default:,}".removesuffix(".0") if type(default) in (int, float) else default or ""
    return f"| `{name}` | {shown} | {help} |"


flags = app["serve"].assemble_argument_collection(parse_docstring=True)
shown = [flag for flag in flags if flag.show and flag.name.startswith("--")]
lines = [HEAD]
for group, members in groupby(shown, lambda flag: flag.parameter.group[0].name):
    lines += [f"## {group.replace('Parameters', 'General')}\n"]
    lines += ["| Flag | Default | Meaning |", "| --- | --- | --- |", *map(row, members), ""]
Path(__file__).with_suffix(".md").write_text("\n".join(lines))
