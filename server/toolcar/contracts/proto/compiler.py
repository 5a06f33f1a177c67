"""Compiles a folder's .proto files with the protoc that is linked into grpcio-tools."""

import contextlib
import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from importlib import resources
from pathlib import Path, PurePosixPath
from typing import IO

from google.protobuf.descriptor_pb2 import FileDescriptorSet
from grpc_tools import protoc

from toolcar.core.failure import SetupError

_IMPORT = re.compile(rb"""\bimport\s+(?:public\s+|weak\s+|option\s+)?["']([^"']+)["']\s*;""")
# A copy of one of these in the folder would clash with the one that toolcar supplies.
_SUPPLIED = re.compile(r"(?:^|/)(?:toolcar/v1|buf/validate|google/protobuf)/")


def compile_protos(sources: Mapping[str, bytes]) -> tuple[bytes, dict[str, str]]:
    """Return a FileDescriptorSet with comments, and the path of each of the folder's own files."""
    sources = {path: text for path, text in sources.items() if not _SUPPLIED.search(path)}
    paths = _import_names(sources)
    if not paths:
        return b"", {}
    with tempfile.TemporaryDirectory(prefix="toolcar-") as scratch:
        root, output = Path(scratch, "contracts"), Path(scratch, "descriptors")
        for name, path in paths.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(_utf8(path, sources[path]))
        flags = ["--include_imports", "--include_source_info", f"--descriptor_set_out={output}"]
        flags += [f"--proto_path={path}" for path in [root, *_include_paths()]]
        with _captured_stderr() as report:
            if protoc.main(["protoc", *flags, *(str(root / name) for name in paths)]):
                report.seek(0)
                raise SetupError(_explain(report.read().decode(errors="replace"), root, paths))
        return _without_library_comments(output.read_bytes()), paths


def _utf8(path: str, source: bytes) -> bytes:
    """protoc lets any bytes through in a comment, and ends lines only at a line feed."""
    try:
        source.decode()
    except UnicodeDecodeError as error:
        line = source.count(b"\n", 0, error.start) + 1
        raise SetupError(f"{path}:{line}: save the file as UTF-8") from None
    return b"\n".join(source.splitlines())


def _without_library_comments(serialized: bytes) -> bytes:
    """They are most of the bytes, and the set is sent to every worker."""
    files = FileDescriptorSet.FromString(serialized)
    for file in files.file:
        if file.name.startswith(("buf/validate/", "google/protobuf/")):
            file.ClearField("source_code_info")
    return files.SerializeToString()


def _include_paths() -> list[str]:
    from google import rpc  # googleapis-common-protos

    google = Path(next(iter(rpc.__path__))).parent
    supplied = [resources.files("toolcar") / "protos", resources.files("grpc_tools") / "_proto"]
    return [*map(str, supplied), f"google={google}"]


def _import_names(sources: Mapping[str, bytes]) -> dict[str, str]:
    """Name each file as imports do: from the folder, or from a subfolder such as `protos/`."""
    imported = {
        name.decode(errors="replace") for s in sources.values() for name in _IMPORT.findall(s)
    }
    roots = {
        path.removesuffix(name)
        for name in imported - sources.keys()
        for path in sources
        if path.endswith(f"/{name}")
    }
    paths: dict[str, str] = {}
    for path in sources:
        under = [root for root in roots if path.startswith(root) and path not in imported]
        name = str(PurePosixPath(path.removeprefix(max(under, key=len, default=""))))
        if name in paths and name in imported:
            raise SetupError(
                f'{path}: `import "{name}"` could mean this file or {paths[name]}.'
                " Import it by its path from the top of the tool folder."
            )
        paths[path if name in paths else name] = path
    return paths


def _explain(report: str, root: Path, paths: Mapping[str, str]) -> str:
    lines = []
    for line in report.replace(f"{root}/", "").splitlines():
        name, _, rest = line.partition(":")
        if name in paths and "warning:" not in rest:
            lines.append(f"{paths[name]}:{rest}")
    if any('Option "(' in line for line in lines):
        lines.append(
            'Options need `import "toolcar/v1/options.proto";`'
            ' and rules need `import "buf/validate/validate.proto";`.'
        )
    if any("control characters" in line for line in lines):
        lines[1:] = ["Save the file as UTF-8."]
    return "\n".join(lines[:20]) or report


@contextlib.contextmanager
def _captured_stderr() -> Iterator[IO[bytes]]:
    """protoc writes to the descriptor itself. The log has a copy of it, so it is not caught."""
    original = os.dup(2)
    with tempfile.TemporaryFile() as report:
        os.dup2(report.fileno(), 2)
        try:
            yield report
        finally:
            os.dup2(original, 2)
            os.close(original)
