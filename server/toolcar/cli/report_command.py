import math
from pathlib import Path
from typing import Annotated

import msgspec
from cyclopts import Parameter

from toolcar.cli.files import write_over
from toolcar.core.failure import SetupError
from toolcar.recording.report import page, terminal
from toolcar.recording.report.building import Criteria, build_report


def run(
    file: Path,
    /,
    *more: Annotated[Path, Parameter(name="FILE")],
    html: Path | None = None,
    json: bool = False,
    target: float = 5.0,
    quota: tuple[str, ...] = (),
    max_slowdown: float = 0.5,
    max_token_growth: float = 0.2,
) -> int:
    """Report on recordings, or compare two replays. Exits with 1 if there may be a regression.

    Parameters
    ----------
    file
        A recording, or the replay from before a change.
    more
        The replay from after the change, or further live recordings to add up.
    html
        Also write the report to this file, as one self-contained page.
    json
        Print the report as JSON.
    target
        The most seconds that a user should wait for one call. No advised timeout is longer.
    quota
        TOOL=N: the calls a second that its downstream allows. Default: its `rate_limit`.
    max_slowdown
        A tool that is slower by more than this share, and by 20 ms, has regressed.
    max_token_growth
        A tool whose results have grown by more than this share, and by 20 tokens, has regressed.
    """
    if not (0 < target <= 86_400 and max_slowdown >= 0 and max_token_growth >= 0):
        raise SetupError("--target must be from 0 to 86400, and the --max flags 0 or more.")
    criteria = Criteria(target, dict(map(_quota, quota)), max_slowdown, max_token_growth)
    report = build_report([file, *more], criteria)
    if html:
        write_over(html, page.render(report), "<!doctypehtml", "a page")
    if json:
        print(msgspec.json.encode(report).decode())
    else:
        terminal.show(report)
    return 1 if report.comparison and not report.comparison.passed else 0


def _quota(pair: str) -> tuple[str, float]:
    tool, _, number = pair.rpartition("=")
    try:
        rate = float(number)
    except ValueError:
        rate = 0
    if not (tool and 0 < rate < math.inf):
        raise SetupError(f"--quota takes TOOL=CALLS_A_SECOND, such as search=20, and not {pair}")
    return tool, rate
