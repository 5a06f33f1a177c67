"""The files that a command is given."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from toolcar.core.failure import SetupError


@contextlib.contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Turn the system's refusal into a message that names the file."""
    try:
        yield
    except OSError as error:
        raise SetupError(f"{path}: {error.strerror}") from None


def read_text(path: Path) -> str:
    try:
        with blaming(path):
            return path.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise SetupError(f"{path}: save the file as UTF-8") from None


def write_over(path: Path, text: str, opening: str, kind: str) -> None:
    """Replace only a file of this kind: one that begins with `opening`, case and spaces aside."""
    with blaming(path):
        if path.is_file():
            with path.open(encoding="utf-8-sig", errors="replace") as file:
                found = "".join(file.read(256).lower().split())
            if found and not found.startswith(opening):
                raise SetupError(f"{path} exists and is not {kind}. Choose another name.")
        path.write_text(text, encoding="utf-8")
