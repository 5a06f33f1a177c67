import shlex
from importlib import resources
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from toolcar.cli.files import blaming
from toolcar.core.failure import SetupError

_FILES = ("tools.proto", "handlers.py", "toolcar.toml")


def run(folder: Annotated[Path, Parameter(name="DIR")], /) -> None:
    """Write a tool folder to start from. No file is overwritten."""
    if taken := [name for name in _FILES if (folder / name).exists()]:
        raise SetupError(f"{folder / taken[0]} exists already. Choose another folder.")
    with blaming(folder):
        folder.mkdir(parents=True, exist_ok=True)
        for name in _FILES:
            (folder / name).write_bytes(
                (resources.files("toolcar.cli") / "starter" / name).read_bytes()
            )
    print(f"Wrote {', '.join(_FILES)}. Serve them with:")
    print(f"  toolcar serve {shlex.quote(str(folder))} --reload")
