"""Reads a tool folder's files, and finds its handler modules without importing them."""

import ast
import contextlib
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from toolcar.core.failure import SetupError

CONFIG = "toolcar.toml"

# Passed over in silence, its scopes and timeouts would not hold.
_NEAR_CONFIG = re.compile(r"\.toolcar\.toml|tool[-_]?car\.(?:[toml]{3,4}|toml\.txt)", re.I)
_SKIPPED_FOLDERS = {"node_modules", "__pycache__", "site-packages"}
_TEST_FOLDERS = {"test", "tests"}
# In UTF-16, whose every other byte is NUL, the words would be missed.
_SIGN_OF_TOOLS = re.compile(rb"toolcar|@\s*tool\b|\0")
_TEST_FILE = re.compile(r"test_.*\.py|.*_test\.py|conftest\.py|tests?\.py")


@dataclass(frozen=True)
class FolderFiles:
    """Contents by path within the folder, as they were at one moment."""

    root: Path
    protos: dict[str, bytes]
    sources: dict[str, bytes]
    config: bytes
    # Those of subfolders, which do not apply.
    nested_configs: dict[str, bytes]


def read_folder(folder: Path) -> FolderFiles:
    if folder.is_file():
        raise SetupError(f"{folder} is a file. Name the folder that holds it: {folder.parent}")
    if not folder.is_dir():
        raise SetupError(f"{folder} is not a folder. `toolcar init {folder}` makes a tool folder.")
    root = folder.resolve()
    try:
        contents = {str(path.relative_to(root)): path.read_bytes() for path in list_files(root)}
    except OSError as error:
        raise SetupError(f"{error.filename}: {error.strerror}") from None
    config = next((text for path, text in contents.items() if path.lower() == CONFIG), None)
    for path in root.iterdir() if config is None else ():
        if _NEAR_CONFIG.fullmatch(path.name) and path.is_file():
            raise SetupError(f"{path.name}:1: settings are read only from {CONFIG}. Rename it.")
    return FolderFiles(
        root,
        protos={path: text for path, text in contents.items() if path.lower().endswith(".proto")},
        sources={path: text for path, text in contents.items() if path.lower().endswith(".py")},
        config=config or b"",
        nested_configs={
            p: text for p, text in contents.items() if p.lower().endswith(f"/{CONFIG}")
        },
    )


def list_files(root: Path, *, tests: bool = False) -> list[Path]:
    """The files that make up the tools. One that links lead to twice is listed once."""
    seen: set[Path] = set()
    found = []
    for parent, folders, names in os.walk(root, followlinks=True):
        if not tests:
            folders[:] = [name for name in folders if name not in _TEST_FOLDERS]
            names = [name for name in names if not _TEST_FILE.fullmatch(name)]
        folders[:] = [
            name for name in _real_first(parent, folders) if _enters(Path(parent, name), seen)
        ]
        for path in (Path(parent, name) for name in _real_first(parent, names)):
            if _is_wanted(path.name) and path.is_file() and _is_new(path, seen):
                found.append(path)
    return found


def skipped_handlers(files: FolderFiles) -> dict[str, bytes]:
    """The sources that use `tool` but are named like tests. Only to explain a mistake."""
    skipped = {}
    for path in list_files(files.root, tests=True):
        name = str(path.relative_to(files.root))
        with contextlib.suppress(OSError, SetupError):
            if path.suffix == ".py" and name not in files.sources:
                source = path.read_bytes()
                if _count_uses(name, source):
                    skipped[name] = source
    return skipped


def may_hold_handlers(sources: Mapping[str, bytes]) -> dict[str, bytes]:
    """The sources that are worth parsing."""
    return {path: source for path, source in sources.items() if _SIGN_OF_TOOLS.search(source)}


def handler_modules(sources: Mapping[str, bytes]) -> dict[str, int]:
    """The modules that use `tool`, each with the number of times that it does."""
    counts = {path: _count_uses(path, source) for path, source in sources.items()}
    return {path: count for path, count in counts.items() if count}


def _count_uses(path: str, source: bytes) -> int:
    if b"\0" in source:  # as in UTF-16
        line = source.count(b"\n", 0, source.index(b"\0")) + 1
        raise SetupError(f"{path}:{line}: save the file as UTF-8, without NUL characters")
    try:
        nodes = list(ast.walk(ast.parse(source, path)))
    except SyntaxError as error:
        raise SetupError(f"{path}:{error.lineno or 1}: {error.msg}") from None
    except (RecursionError, MemoryError):
        raise SetupError(f"{path}:1: an expression is nested too deeply for Python") from None
    imports = [node for node in nodes if isinstance(node, ast.ImportFrom | ast.Import)]
    spellings, foreign = {"tool"}, False
    for statement in imports:
        origin = getattr(statement, "module", None) or ""
        for alias in statement.names:
            if alias.name.partition(".")[0] == "toolcar":
                spellings.add(f"{alias.asname or 'toolcar'}.tool")
            elif alias.name == "tool" and origin.partition(".")[0] == "toolcar":
                spellings.add(alias.asname or "tool")
            elif (alias.asname or alias.name) == "tool" and "." in origin:
                foreign = True  # such as an agent framework's decorator
    if foreign:
        spellings.remove("tool")
    uses = [
        use
        for node in nodes
        for use in (
            [node.func] if isinstance(node, ast.Call) else getattr(node, "decorator_list", ())
        )
        if isinstance(use, ast.Name | ast.Attribute)
    ]
    return sum(ast.unparse(use) in spellings for use in uses)


def _real_first(parent: str, names: list[str]) -> list[str]:
    return sorted(names, key=lambda name: (Path(parent, name).is_symlink(), name))


def _enters(folder: Path, seen: set[Path]) -> bool:
    if folder.name.startswith(".") or folder.name in _SKIPPED_FOLDERS:
        return False
    is_environment = (folder / "pyvenv.cfg").exists() or (folder / "conda-meta").exists()
    return not is_environment and _is_new(folder, seen)


def _is_wanted(name: str) -> bool:
    if name.startswith("."):
        return False
    return name.lower().endswith((".py", ".proto")) or name.lower() == CONFIG


def _is_new(path: Path, seen: set[Path]) -> bool:
    real = path.resolve()
    new = real not in seen
    seen.add(real)
    return new
