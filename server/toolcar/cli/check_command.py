from pathlib import Path
from typing import Annotated

import jiter
from cyclopts import Parameter

from toolcar import checks
from toolcar.cli.files import read_text, write_over
from toolcar.cli.folders import tools_of
from toolcar.core import tokens
from toolcar.core.failure import SetupError
from toolcar.folder.upstreams.upstream import Flaw


def run(
    folder: Annotated[Path, Parameter(name="DIR")],
    /,
    *,
    against: Path | None = None,
    save: Path | None = None,
    json: bool = False,
) -> int:
    """Report what providers would reject, token costs and breaking changes. Exits with 1 on errors.

    Parameters
    ----------
    against
        An earlier snapshot, to find breaking changes.
    save
        Write a snapshot of the contracts to this file.
    json
        Print the report as JSON.
    """
    flaws: list[Flaw] = []
    tools = tools_of(folder, flaws)
    costs = checks.token_costs(tools, tokens.count)
    findings = checks.lint(tools, costs)
    findings += [checks.Finding(tool, "", "error", message) for tool, message in flaws]
    if against:
        try:
            findings += checks.breaking_changes(read_text(against), tools)
        except checks.SnapshotError as error:
            raise SetupError(f"{against}: {error}") from None
    if save:
        write_over(save, checks.snapshot(tools), '{"version":', "a snapshot")
    errors = sum(finding.severity == "error" for finding in findings)
    if json:
        report = {"findings": [finding._asdict() for finding in findings], "tokens": costs}
        print(jiter.to_json(report, indent=2).decode())
    else:
        print("Tokens in each definition (OpenAI's count; an estimate for other models):")
        for name, cost in [*costs.items(), ("in all", sum(costs.values()))]:
            print(f"{cost:8,}  {name}")
        for tool, field, severity, message in findings:
            print(f"{severity}: {' '.join(filter(None, [tool, field])) or 'all tools'}: {message}")
        print(f"{errors} error{'s' * (errors != 1)}.")
    return 1 if errors else 0
