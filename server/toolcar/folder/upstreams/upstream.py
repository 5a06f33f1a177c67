"""What a kind of upstream is given, to make tools of one `[upstreams.NAME]` table."""

import asyncio
import contextlib
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from toolcar.contracts.proto.rpcs import Rpc
from toolcar.core.call import Offload
from toolcar.core.failure import SetupError
from toolcar.core.settings import Limits
from toolcar.folder.config import Config
from toolcar.folder.declarations import Declaration

T = TypeVar("T")

# `${NAME}` is a variable of the environment, and `${file:PATH}` the text of a file.
_REFERENCE = re.compile(r"\$\{(file:)?([^}]+)\}")
_WITHOUT_BRACES = re.compile(r"(?<!\w)\$([A-Z][A-Z0-9_]{2,})\b")


class Flaw(NamedTuple):
    """A mistake that fails `toolcar check`, but stops no sidecar."""

    tool: str
    message: str


@dataclass
class Upstream:
    name: str
    config: Config
    root: Path
    limits: Limits
    offload: Offload
    # The folder's own rpcs. A tool whose `rpc` is the path of one serves it.
    rpcs: Sequence[Rpc]
    # Closed when this load of the folder has answered its last call.
    resources: contextlib.AsyncExitStack
    # Has the folder loaded again, in the background.
    request_reload: Callable[[], None]
    # Set by a kind whose tools are not all known yet, so that tables for them are no mistake.
    incomplete: bool = False
    # Set by a kind that looks for flaws in the background, so that start-up need not wait.
    flaws: asyncio.Task[list[Flaw]] | None = None
    declarations: list[Declaration] = field(default_factory=list)
    files_read: dict[Path, bytes] = field(default_factory=dict)

    def settings(self, kind: type[T]) -> T:
        """The table without its `kind`, as a msgspec Struct, with its references filled in."""
        table = {k: self._fill(v, k) for k, v in self.config.upstreams[self.name].items()}
        del table["kind"]
        return self.config.convert(table, kind, "upstreams", self.name)

    def place(self, setting: str = "") -> str:
        return self.config.place("upstreams", self.name, setting)

    def declare(self, name: str, origin: str, settings: Mapping[str, Any]) -> Declaration:
        """A tool's settings: these, overridden by its `[tools.NAME]` table."""
        declaration = Declaration.of(name, origin)
        declaration.add(settings, origin)
        declaration.add_config(self.config)
        self.declarations.append(declaration)
        return declaration

    def read_file(self, path: str, setting: str) -> bytes:
        """Read a file, relative to the folder. A change to it counts as one to the folder."""
        try:
            content = self.files_read[self.root / path] = (self.root / path).read_bytes()
        except OSError as error:
            raise SetupError(f"{self.place(setting)}: {path}: {error.strerror}") from None
        return content

    def files_changed(self) -> bool:
        return any(
            not path.is_file() or path.read_bytes() != content
            for path, content in self.files_read.items()
        )

    def _fill(self, value: Any, setting: str) -> Any:
        def look_up(reference: re.Match[str]) -> str:
            if reference[1]:
                return self.read_file(reference[2], setting).decode("utf-8-sig", "replace").strip()
            if ":" in reference[2]:  # Not quoted, since a shell's default may be a secret.
                raise SetupError(f"{self.place(setting)}: write ${{NAME}} or ${{file:PATH}}")
            if reference[2] not in os.environ:
                raise SetupError(f"{self.place(setting)}: set the variable {reference[2]}")
            return os.environ[reference[2]]

        if isinstance(value, dict):
            return {key: self._fill(item, setting) for key, item in value.items()}
        if isinstance(value, list):
            return [self._fill(item, setting) for item in value]
        if not isinstance(value, str):
            return value
        for name in os.environ.keys() & _WITHOUT_BRACES.findall(value):
            raise SetupError(f"{self.place(setting)}: for the variable, write ${{{name}}}")
        return _REFERENCE.sub(look_up, value)


def secret_variables(config: Config) -> list[str]:
    """The variables that upstreams take from the environment. Workers do not inherit them."""
    return [name for is_file, name in _REFERENCE.findall(str(config.upstreams)) if not is_file]
