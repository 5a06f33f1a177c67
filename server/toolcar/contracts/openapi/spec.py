"""An OpenAPI document, with the files that it refers to. No URL is ever fetched."""

import posixpath
import re
from collections.abc import Callable
from typing import Any
from urllib.parse import unquote

import jiter

from toolcar.core.failure import SetupError

Node = dict[str, Any]

# What a part of a spec raises when it is not what OpenAPI says it must be.
MALFORMED = (AttributeError, LookupError, TypeError, ValueError, RecursionError)


class Unsupported(Exception):
    """Why one operation cannot be a tool. The others are not affected."""


class Spec:
    def __init__(self, path: str, read: Callable[[str], bytes]) -> None:
        self.path = path
        self._read = read
        self.root = _parse(path, read(path))
        self._files = {"": self.root}
        version = self.root.get("openapi") if isinstance(self.root, dict) else None
        if not str(version).startswith("3."):
            raise SetupError(f"{path} has no `openapi: 3.x`. Swagger 2.0 must be converted first.")
        if not isinstance(self.root.get("paths"), dict):
            raise SetupError(f"{path} has no `paths`, and so no operations.")

    def resolve(self, node: Any) -> Node:
        """An object of the spec, with its chain of references followed."""
        seen = set()
        while isinstance(node, dict) and "$ref" in node:
            if (reference := str(node["$ref"])) in seen:
                raise Unsupported(f"the reference {reference} leads to itself")
            seen.add(reference)
            node = self.target(reference)
        if not isinstance(node, dict):
            raise Unsupported("the spec has something else where an object belongs")
        return node

    def target(self, reference: str) -> Any:
        file, _, pointer = reference.partition("#")
        if _is_url(file):
            raise Unsupported(f"the reference {reference} is a URL, and none is fetched")
        try:
            node = self._file(unquote(file))
            if pointer and not pointer.startswith("/"):
                raise LookupError
            for step in unquote(pointer).split("/")[1:]:
                key = step.replace("~1", "/").replace("~0", "~")
                node = node[int(key) if isinstance(node, list) else key]
        except (LookupError, TypeError, ValueError, SetupError):
            raise Unsupported(f"the reference {reference} leads nowhere") from None
        return node

    def _file(self, name: str) -> Any:
        if name not in self._files:
            path = posixpath.join(posixpath.dirname(self.path), name)
            self._files[name] = _parse(path, self._read(path))
            _rebase(self._files[name], name)
        return self._files[name]


def _rebase(document: Any, name: str) -> None:
    """Write a file's references as the spec's main file would."""
    pending, seen = [document], set()
    for node in pending:
        if isinstance(node, dict | list) and id(node) not in seen:
            seen.add(id(node))  # YAML may share a node.
            pending += node.values() if isinstance(node, dict) else node
            if isinstance(node, dict) and isinstance(node.get("$ref"), str):
                file, _, pointer = node["$ref"].partition("#")
                if not _is_url(file):
                    path = posixpath.join(posixpath.dirname(name), file) if file else name
                    node["$ref"] = f"{posixpath.normpath(path)}#{pointer}"


def _is_url(file: str) -> bool:
    return re.match(r"[A-Za-z][A-Za-z0-9+.-]*:|//", file) is not None


def _parse(path: str, content: bytes) -> Any:
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise SetupError(f"{path}:1: save the file as UTF-8") from None
    if re.match(r"\s*\{", text):
        try:
            return jiter.from_json(text.encode(), catch_duplicate_keys=True)
        except ValueError as error:
            if path.lower().endswith(".json"):
                raise SetupError(f"{path} is not JSON: {error}") from None
    from toolcar.contracts.openapi.yaml_text import parse_yaml

    return parse_yaml(path, text)
