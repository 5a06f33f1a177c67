"""Matches what a model wrote to the names that exist: tools, keys and enum values."""

import re
from collections.abc import Iterable
from functools import cached_property

from toolcar.core.tool import Repair

# No name is longer, even with its decorations; this bounds the time spent on one.
_MAX_LENGTH = 512
# Only a separator between words is style. In `A-`, `-1` and `1-2` it has a meaning.
_SEPARATOR = re.compile(r"[-_ ](?:(?<=[^\W_].)(?=[^\W\d_])|(?<=[^\W\d_].)(?=\d))")
_TOKEN = r"<[|\uff5c][^<>|\uff5c]+[|\uff5c]>|</?\w+>|\[/?[A-Z_]+\]"
# A channel's name follows its token. Any other word there could be a second tool.
_TOKENS = rf"(?:<\|(?:channel|constrain)\|>\s*(?:commentary|analysis|final|json)|{_TOKEN}|\s)+"
_DECORATIONS = {
    "name_white_space": re.compile(r"\A\s+|\s+\Z"),
    "name_template_token": re.compile(rf"\A{_TOKENS}|{_TOKENS}\Z"),
    "name_prefix": re.compile(r"\A(?:to=)?(?:functions?|tools?|default_api)(?:[./]|::?)|:\d+\Z"),
}


def fold(name: str) -> str:
    """What is left of a name without its case and its snake, camel or kebab style."""
    return _SEPARATOR.sub("", name).lower()


class Names:
    def __init__(self, names: Iterable[str]) -> None:
        self._names = dict.fromkeys(names)

    def respell(self, name: str) -> str | None:
        """The name itself if it exists, or else the only one that differs just in style."""
        if name in self._names:
            return name
        fitting = self._by_fold.get(fold(name), ()) if len(name) <= _MAX_LENGTH else ()
        return fitting[0] if len(fitting) == 1 else None

    def resolve(self, name: str) -> tuple[str, Repair] | None:
        """The one tool that a misspelt or decorated name can mean, and what was wrong first."""
        if len(name) > _MAX_LENGTH:
            return None
        kind = ""
        for decoration, pattern in _DECORATIONS.items():
            if fold(name) in self._by_fold:
                break
            name, count = pattern.subn("", name)
            if count:
                kind = kind or decoration
        found = self.respell(name)
        return None if found is None else (found, Repair(kind or "name_style"))

    def suggest(self, name: str) -> list[str]:
        """Up to three existing names that are close, best first."""
        if not self._names:
            return []
        from rapidfuzz import fuzz, process  # Only a bad call should pay for this import.

        matches = process.extract(
            fold(name[:128]), list(self._by_fold), scorer=fuzz.WRatio, limit=3, score_cutoff=70
        )
        return [known for folded, _, _ in matches for known in self._by_fold[folded]][:3]

    @cached_property
    def _by_fold(self) -> dict[str, list[str]]:
        groups: dict[str, list[str]] = {}
        for name in self._names:
            groups.setdefault(fold(name), []).append(name)
        return groups
