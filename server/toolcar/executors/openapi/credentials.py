"""Finds the credentials among an upstream's settings, so that no result repeats one."""

import re
from collections.abc import Iterable, Iterator, Mapping, Set
from typing import Any
from urllib.parse import quote, quote_plus

_NAME = re.compile(r"auth(?!ors?\b|or_)|key(?!word)|token|secret|password|signature|cookie", re.I)
# An argument such as `project_key` is data, which results may well hold.
_ARGUMENT_NAME = re.compile(r"(api|access).?key|token|secret|password", re.I)
_SCHEME = re.compile(r"^[\w-]+ +")
_PAIR = re.compile(r'[\w.-]+="?([^\s;,"]+)')
# A shorter one could be in a result by chance.
_SHORTEST = 8


def credentials_in(
    parameters: Iterable[tuple[str, str]], arguments: Mapping[str, Any], key_names: Set[str]
) -> Iterator[str]:
    """`key_names` are those that the spec's security schemes give, in lower case."""
    for name, value in parameters:
        if name.lower() in key_names or _NAME.search(name):
            yield _SCHEME.sub("", value)  # without a word such as "Bearer"
            yield from _PAIR.findall(value)  # as in a cookie
    for name, value in arguments.items():
        if isinstance(value, str) and _ARGUMENT_NAME.search(name):
            yield value


def written_forms(credentials: Iterable[str]) -> list[str]:
    """Each as it is and as a URL holds it, with the longest first."""
    forms = {
        form
        for text in credentials
        if len(text) >= _SHORTEST
        for form in (text, quote(text), quote(text, safe=""), quote_plus(text))
    }
    return sorted(forms, key=len, reverse=True)
