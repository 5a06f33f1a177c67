"""The callers that the operator has named: `--token`, and those in the tokens file."""

import hashlib
import json
import os
import re
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from toolcar.core import log
from toolcar.core.call import Caller
from toolcar.core.failure import SetupError

_TOKEN = re.compile(r"[!-~]+")
# What a shell, Kubernetes or a template leaves behind when it has nothing to fill in.
PLACEHOLDER = re.compile(r"\$\{.+\}|\$\(.+\)|\$[A-Z][A-Z0-9_]+|\{\{.+\}\}|%\w+%|<[\w -]+>")
_DIGEST_KEY = os.urandom(32)
_FORM = (
    "Write a [callers.NAME] table for each caller, with `tokens`, `certificates` and `scopes`"
    " as lists of strings and `claims` as a table."
)


def caller_id(*parts: object) -> str:
    """Different parts give different ids, whatever characters they hold."""
    return json.dumps(parts, separators=(",", ":"))


def digest(token: str) -> bytes:
    """Tokens are compared by this. Its key is secret, so a look-up's timing tells nothing."""
    return hashlib.blake2b(token.encode(errors="replace"), digest_size=32, key=_DIGEST_KEY).digest()


@dataclass
class NamedCallers:
    by_digest: dict[bytes, Caller] = field(default_factory=dict)
    by_certificate: dict[str, Caller] = field(default_factory=dict)


class _Entry(msgspec.Struct, forbid_unknown_fields=True):
    tokens: list[str] = []
    certificates: list[str] = []
    scopes: frozenset[str] = frozenset()
    claims: dict[str, Any] = {}


class _File(msgspec.Struct, forbid_unknown_fields=True):
    callers: dict[str, Any] = {}


def sole_caller(token: str) -> dict[bytes, Caller]:
    return {digest(checked_token(token)): Caller(caller_id("token"))}


def parse_callers(path: Path, text: str) -> NamedCallers:
    """No error quotes the parser, whose text may hold a token."""
    try:
        tables = _convert(tomllib.loads(text), _File, str(path)).callers
    except tomllib.TOMLDecodeError as error:
        line = re.search(r"at line (\d+)", str(error))
        number = line[1] if line else len(text.splitlines())
        raise SetupError(f"{path}:{number}: not valid TOML. {_FORM}") from None
    callers = NamedCallers()
    for name, table in tables.items():
        place = f"{path}: [callers.{name}]" if isinstance(table, dict) else str(path)
        entry = _convert(table, _Entry, place)
        claims = {"sub": name, **msgspec.to_builtins(entry.claims)}
        caller = Caller(caller_id("file", name), entry.scopes, claims)
        for token in entry.tokens:
            key = digest(checked_token(token, place))
            if callers.by_digest.setdefault(key, caller) is not caller:
                raise SetupError(f"{place}: another caller has the same token")
        for subject in entry.certificates:
            if callers.by_certificate.setdefault(subject, caller) is not caller:
                raise SetupError(f"{place}: another caller has the same certificate")
    if not (callers.by_digest or callers.by_certificate):
        log.warning("--tokens-file lets nobody in", file=str(path), hint=_FORM)
    return callers


def _convert(table: object, kind: type[Any], place: str) -> Any:
    try:
        return msgspec.convert(table, kind)
    except msgspec.ValidationError as error:
        setting = re.search(r" - at `\$\.(\w+)[^`]*`$", str(error))
        problem = f"`{setting[1]}` has the wrong type" if setting else "an unknown setting"
        raise SetupError(f"{place}: {problem}. {_FORM}") from None


def checked_token(token: str, place: str = "--token (TOOLCAR_TOKEN)") -> str:
    # A token that was made with `echo` or read from a file ends in a newline.
    if not _TOKEN.fullmatch(token := token.strip()):
        raise SetupError(
            f"{place}: a token must be printable ASCII, with no spaces, and not be empty."
            " `openssl rand -hex 32` makes one."
        )
    if PLACEHOLDER.fullmatch(token):
        raise SetupError(
            f"{place}: a token is a placeholder, which anyone could guess. Variables are not"
            " filled in here: write the token itself."
        )
    return token
