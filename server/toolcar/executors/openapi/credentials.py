"""Finds the credentials among an upstream's settings, so that no result repeats one."""

import re
from collections.abc import Iterable, Iterator, Mapping, Set
from typing import Any, NamedTuple
from urllib.parse import quote, quote_plus

import jiter

_MARK = "[credential]"
_NAME = re.compile(r"auth(?!ors?\b|or_)|key(?!word)|token|secret|password|signature|cookie", re.I)
# An argument such as `project_key` is data, which results may well hold.
_ARGUMENT_NAME = re.compile(r"(api|access).?key|token|secret|password", re.I)
# Unlike `sort_key`, `token_type` or a cookie's `theme`, these leave no doubt.
_SURE_NAME = re.compile(
    r"(auth(orization)?|(^|^x-|api.?|access.?)key|token|secret|password|sid|session(.?id)?)$", re.I
)
_SCHEME = re.compile(r"^[\w-]+ +")
_PAIR = re.compile(r'([\w.-]+)="?([^\s;,"]+)')
# A shorter one could be part of a result by chance.
_LONG = 8
# A short one that is unlikely to be an ordinary word or number.
_UNUSUAL = re.compile(r"(?=.*\d).{5,}")


class Credential(NamedTuple):
    text: str
    # What comes before it in a request, such as "api_key=" or "Bearer ".
    label: str


def credentials_in(
    parameters: Iterable[tuple[str, str]], arguments: Mapping[str, Any], key_names: Set[str]
) -> Iterator[Credential]:
    """`key_names` are those that the spec's security schemes give, in lower case."""
    named = [
        (n, v) for n, v in arguments.items() if isinstance(v, str) and _ARGUMENT_NAME.search(n)
    ]
    for name, value in parameters:
        if name.lower() in key_names or _NAME.search(name):
            named += [(name, value), *_PAIR.findall(value)]  # as in a cookie
    for name, value in named:
        text = _SCHEME.sub("", value)  # without a word such as "Bearer"
        if len(text) >= _LONG or name.lower() in key_names or _SURE_NAME.search(name):
            yield Credential(text, value.removesuffix(text) or f"{name}=")
        if text != value and len(value) >= _LONG and name in arguments:
            yield Credential(value, f"{name}=")  # That word may be part of a passphrase.


class Scrubber:
    """Takes credentials out of results: an API may repeat its key, as in a next page's URL."""

    def __init__(self, credentials: Iterable[Credential]) -> None:
        # Each as it is and as a URL holds it.
        forms = {
            (form, _pattern(form, Credential(text, label)))
            for text, label in credentials
            if text
            for form in (text, quote(text), quote(text, safe=""), quote_plus(text))
        }
        longest_first = sorted(forms, key=lambda pair: -len(pair[0]))
        self._pattern = re.compile("|".join(pattern for _, pattern in longest_first))
        self._texts = {form for form, _ in forms}
        self._written = [jiter.to_json(text)[1:-1] for text in self._texts]

    def may_be_in(self, result: bytes) -> bool:
        return any(written in result for written in self._written)

    def scrub(self, value: Any) -> Any:
        if isinstance(value, str):
            return _MARK if value in self._texts else self._pattern.sub(_MARK, value)
        if isinstance(value, dict):
            return {self._pattern.sub(_MARK, key): self.scrub(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(self.scrub, value))
        return _MARK if type(value) is int and self._pattern.fullmatch(str(value)) else value


def _pattern(form: str, credential: Credential) -> str:
    """Where it is taken for the credential within a longer text."""
    if len(credential.text) >= _LONG:
        return re.escape(form)
    before = (
        r"(?<![^\W_])" if _UNUSUAL.match(credential.text) else f"(?<={re.escape(credential.label)})"
    )
    return rf"{before}{re.escape(form)}(?![^\W_])"
