import contextlib
import os
from collections import Counter
from pathlib import Path
from typing import Annotated

import jiter
import uvloop
from cyclopts import Parameter
from rich.console import Console
from rich.progress import Progress

from toolcar.app.replaying import replay
from toolcar.app.settings import Settings
from toolcar.cli.targets import key_values
from toolcar.core.failure import SetupError
from toolcar.core.settings import Limits
from toolcar.executors.python.settings import WorkerSettings
from toolcar.recording.files import kind_of, open_recording
from toolcar.recording.format import CallRecord
from toolcar.telemetry.logs import start_logging

_COUNTS = {
    "replayed": "replayed",
    "side_effects": "only validated, for their side effects (name a tool with --run)",
    "unread": "carried over, as their arguments were not read",
    "verdict_lost": "judged otherwise than the real call may have been (see `safe_to_record`)",
}


def run(
    file: Path,
    folder: Annotated[Path, Parameter(name="DIR")],
    /,
    *,
    out: Path,
    run: Annotated[tuple[str, ...], Parameter(allow_config=False)] = (),
    context: tuple[str, ...] = (),
    repair: Annotated[bool, Parameter(negative="--no-repair")] = True,
    limits: Annotated[Limits, Parameter(name="*", group="Limits")] = Limits(),  # noqa: B008
    workers: Annotated[WorkerSettings, Parameter(name="*", group="Limits")] = WorkerSettings(),  # noqa: B008
    json: bool = False,
) -> None:
    """Run a recording against a tool folder, and write what happened as a new recording.

    Parameters
    ----------
    file
        The recording.
    folder
        The tool folder.
    out
        Where the replay goes. It appears only once it is whole.
    run
        A tool with side effects that is to be run, not only validated. Repeat it for several.
    context
        KEY=VALUE, in place of that key's stand-in. Repeat it for several.
    repair
        Mend calls that have exactly one reading.
    json
        Print the counts as JSON.
    """
    hidden = {f"context.{key}": value for key, value in key_values(context).items()}
    settings = Settings(repair=repair, limits=limits, workers=workers)
    start_logging("text", "warning")
    counts: Counter[str] = Counter()
    partial = Path(f"{out}.{os.getpid()}.partial")
    console = Console(stderr=True)
    with open_recording(file) as recording, Progress(console=console, refresh_per_second=4) as bar:
        _check_target(out, file)
        task = bar.add_task("Replaying", total=(size := file.stat().st_size))

        def note(record: CallRecord) -> None:
            kind = "verdict_lost" if record.verdict_lost else record.not_run or "replayed"
            counts[kind] += record.count
            bar.update(task, completed=recording.position)

        try:
            partial.touch(0o600, exist_ok=False)  # As private as the recording.
            with partial.open("wb") as lines:
                uvloop.run(
                    replay(
                        recording, folder, settings, lines, allowed=run, hidden=hidden, on_call=note
                    )
                )
            partial.replace(out)
        except OSError as error:
            raise SetupError(f"{out}: {error.strerror}") from None
        finally:
            with contextlib.suppress(OSError):
                partial.unlink()
        bar.update(task, completed=size)
    if json:
        print(jiter.to_json({kind: counts[kind] for kind in _COUNTS}).decode())
    else:
        print(f"Wrote {counts.total():,} calls to {out}.")
        for kind in filter(counts.__getitem__, _COUNTS):
            print(f"{counts[kind]:9,} {_COUNTS[kind]}")


def _check_target(out: Path, file: Path) -> None:
    """Only an earlier replay is overwritten: a live recording cannot be made again."""
    if not out.exists() or (out.is_file() and not out.stat().st_size):
        return
    if kind_of(out) != "replay" or out.samefile(file):
        raise SetupError(f"{out} exists and is not an earlier replay. Give --out another name.")
