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
