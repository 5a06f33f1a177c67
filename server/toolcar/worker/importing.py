"""Imports a handler module from the sources as they were when the folder was loaded.

A worker that starts later so runs the same code as its siblings, even if the files have since
been changed or broken.
"""

import importlib
import importlib.util
import inspect
import os
import site
import sys
from collections.abc import Mapping
from dataclasses import replace
from importlib import machinery
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from toolcar import api
from toolcar.core.failure import SetupError
from toolcar.worker.bindings.binding import definition_of
from toolcar.worker.reporting import setup_exception_text


def import_tools(root: str, file: str, sources: Mapping[str, bytes]) -> list[api.Registration]:
    if not file:
        return []
    os.chdir(root)
    _serve_imports(root, sources)
    name = _module_name(file)
    try:
        if _is_taken(name):
            name = f"_toolcar_{name.replace('.', '_')}"
            _import_as(name, str(Path(root, file)), sources[file])
        else:
            importlib.import_module(name)
    except BaseException as error:
        raise SetupError(_explain(error, root, file, sources)) from None
    own = [replace(each, file=file) for each in api.registrations if each.module == name]
    return [_outermost(registration, sys.modules[name]) for registration in own]


def _outermost(registration: api.Registration, module: ModuleType) -> api.Registration:
    """A decorator above `@tool`, which may be what checks permissions, must run too."""
    inner = registration.function
    outer: Any = module
    for name in getattr(inner, "__qualname__", "").split("."):
        outer = getattr(outer, name, None)
    if callable(outer) and inspect.unwrap(outer, stop=lambda each: each is inner) is inner:
        return replace(registration, function=outer)
    if (outer is None or callable(outer)) and _has_decorator_above(registration):
        raise SetupError(
            f"{registration.place}: the decorator above `@tool` might not run. Put `@tool`"
            " on top, and have that decorator use `functools.wraps`."
        )
    return registration


def _has_decorator_above(registration: api.Registration) -> bool:
    code = getattr(definition_of(registration.function), "__code__", None)
    path, line = registration.written_at
    if code is None or code.co_filename != path:
        return False
    # A function's first line is that of its first decorator.
    return bool(code.co_firstlineno < line < max(each or 0 for *_, each in code.co_lines()))


def _serve_imports(root: str, sources: Mapping[str, bytes]) -> None:
    # Strings, since each worker does this for each file, and paths take twenty times as long.
    prefix = root.rstrip("/")
    files = {f"{prefix}/{file}": source for file, source in sources.items()}
    parents = {file.rpartition("/")[0] for file in sources}
    folders = {str(root / each) for name in parents for each in (Path(name), *Path(name).parents)}

    def find_folder(path: str) -> _SnapshotFinder:
        if path not in folders:
            raise ImportError
        return _SnapshotFinder(path, files, folders)

    sys.path_hooks.insert(0, find_folder)
    sys.path_importer_cache.clear()
    packages = {*site.getsitepackages(), site.getusersitepackages()}
    after_stdlib = next((n for n, path in enumerate(sys.path) if path in packages), len(sys.path))
    sys.path.insert(after_stdlib, root)


def _module_name(file: str) -> str:
    return ".".join(Path(file).with_suffix("").parts).removesuffix(".__init__")


def _is_taken(name: str) -> bool:
    """Whether the name finds something else, as `calendar` finds the standard library's."""
    spec = importlib.util.find_spec(name.partition(".")[0])
    return spec is None or not isinstance(spec.loader, _SnapshotLoader | None)


def _import_as(name: str, path: str, source: bytes) -> None:
    spec = importlib.util.spec_from_file_location(
        name, path, loader=_SnapshotLoader(name, path, source)
    )
    assert spec and spec.loader
    sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[name])


def _explain(error: BaseException, root: str, file: str, sources: Mapping[str, bytes]) -> str:
    place, traceback = file, error.__traceback__
    while traceback:
        if (path := Path(traceback.tb_frame.f_code.co_filename)).is_relative_to(root):
            place = f"{path.relative_to(root)}:{traceback.tb_lineno}"
        traceback = traceback.tb_next
    if isinstance(error, ModuleNotFoundError) and error.name:
        remedy = _where_to_get(error.name, place.partition(":")[0], sources)
        return f"{place}: no module named '{error.name}'. {remedy}"
    if isinstance(error, SyntaxError):
        return f"{os.path.relpath(error.filename or file, root)}:{error.lineno}: {error.msg}"
    if isinstance(error, ImportError | NameError | AttributeError) and error.name:
        return f"{place}: {type(error).__name__}: {error}"  # These name code, not data.
    return f"{place}: importing the module raised {setup_exception_text(error)}"


def _where_to_get(name: str, importer: str, sources: Mapping[str, bytes]) -> str:
    def is_in_folder(path: Path | str) -> bool:
        return any(file == f"{path}.py" or file.startswith(f"{path}/") for file in sources)

    package, _, last = name.rpartition(".")
    for folder in Path(importer).parents[:-1]:
        path = folder.joinpath(*name.split("."))
        # A file or package may be named after the library that it wraps.
        if is_in_folder(path) and not Path(importer).with_suffix("").is_relative_to(path):
            return f"Imports start at the tool folder: write `{'.'.join(path.parts)}`."
    if is_in_folder(package.replace(".", "/")):
        return f"`{package}` is in the tool folder, and holds no `{last}`. Correct the import."
    return (
        f"Install it where toolcar is installed: `{sys.executable} -m pip install ...`,"
        " or in an image derived from toolcar's."
    )


class _SnapshotLoader(machinery.SourceFileLoader):
    def __init__(self, name: str, path: str, source: bytes) -> None:
        super().__init__(name, path)
        self._source = source

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self._source, self.path)


class _SnapshotFinder(machinery.FileFinder):
    def __init__(self, path: str, files: Mapping[str, bytes], folders: set[str]) -> None:
        super().__init__(
            path,
            (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
            (machinery.SourceFileLoader, machinery.SOURCE_SUFFIXES),
        )
        self._files = files
        self._folders = folders

    def find_spec(
        self, fullname: str, target: ModuleType | None = None
    ) -> machinery.ModuleSpec | None:
        base = f"{self.path}/{fullname.rpartition('.')[2]}"
        for path in (f"{base}/__init__.py", f"{base}.py"):
            if path in self._files:
                loader = _SnapshotLoader(fullname, path, self._files[path])
                return importlib.util.spec_from_file_location(fullname, path, loader=loader)
        if base in self._folders:
            namespace = machinery.ModuleSpec(fullname, None, is_package=True)
            namespace.submodule_search_locations = [base]
            return namespace
        return super().find_spec(fullname, target)
