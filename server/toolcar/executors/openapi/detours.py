"""Finds the paths that would lead elsewhere on a server that decodes `%2F` before it routes."""

import posixpath
import re
from functools import lru_cache
from urllib.parse import unquote

from toolcar.contracts.openapi.plans import PLACEHOLDER, Routes

ESCAPED_SLASH = re.compile("%2F|%5C")
_NAME = re.compile(r"(?!\.+\Z)[^/\\]+")


def is_a_detour(path: str, routes: Routes) -> bool:
    """Whether, decoded, it leaves the base or is one of the spec's paths."""
    # A slash at either end of a name, as in `docs/`, adds no segment.
    if all(_NAME.fullmatch(unquote(each).strip("/")) for each in path.split("/") if each):
        return False
    base = routes.base.rstrip("/")
    decoded = re.sub(r"[/\\]+", "/", base + unquote(path))
    # Some servers resolve `..`, and others take it for a value.
    return any(
        not each.startswith(f"{base}/") or _pattern(routes.paths).fullmatch(each[len(base) :])
        for each in (decoded.rstrip("/"), posixpath.normpath(decoded))
    )


@lru_cache(maxsize=16)
def _pattern(paths: tuple[str, ...]) -> re.Pattern[str]:
    templates = (re.split("[?#]", path)[0].rstrip("/") or "/" for path in paths)
    return re.compile("|".join("/".join(map(_segment, t.split("/"))) for t in templates), re.I)


def _segment(template: str) -> str:
    return "[^/]++" if PLACEHOLDER.search(template) else re.escape(template)
