from collections.abc import Iterator
from importlib import resources
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from toolcar.cli.files import blaming
from toolcar.core.failure import SetupError


def run(folder: Annotated[Path, Parameter(name="DIR")], /, *, force: bool = False) -> None:
    """Write out the .proto files that contracts and clients import, for buf or protoc.

    Parameters
    ----------
    force
        Replace files that differ, such as those from another version of toolcar.
    """
    files = dict(_walk(resources.files("toolcar") / "protos", folder))
    for path, content in files.items():
        with blaming(path):
            # A checkout may have changed the line ends, which is no edit to protect.
            if not force and path.exists() and path.read_bytes().split() != content.split():
                raise SetupError(f"{path} exists and differs. Pass --force to replace it.")
    for path, content in files.items():
        with blaming(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        print(path)


def _walk(source: Traversable, target: Path) -> Iterator[tuple[Path, bytes]]:
    for entry in sorted(source.iterdir(), key=lambda entry: entry.name):
        if entry.is_dir():
            yield from _walk(entry, target / entry.name)
        else:
            yield target / entry.name, entry.read_bytes()
