"""Reads toolcar.toml, and checks settings wherever they were written."""

import re
import tomllib
from bisect import bisect_left
from collections.abc import Collection, Mapping
from functools import cached_property
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

import msgspec

from toolcar.core.failure import SetupError
from toolcar.folder.files import CONFIG
from toolcar.reading import Names

T = TypeVar("T")

_WORD = re.compile(r"""#.*|("[^"]*"|'[^']*'|[\w-]+)\s*([=.\]]?)""")


class _Tables(msgspec.Struct, forbid_unknown_fields=True):
    tools: dict[str, dict[str, Any]] = {}
    upstreams: dict[str, dict[str, Any]] = {}


class Config:
    def __init__(self, content: bytes, file: str = CONFIG) -> None:
        self.file = file
        try:
            self._text = content.decode("utf-8-sig")
            data = tomllib.loads(self._text)
        except UnicodeDecodeError:
            raise SetupError(f"{self.file}:1: save the file as UTF-8") from None
        except RecursionError:
            raise SetupError(f"{self.file}:1: a value is nested too deeply") from None
        except tomllib.TOMLDecodeError as error:
            raise SetupError(self._explain(error)) from None
        tables = self.convert(data, _Tables)
        self.tools = tables.tools
        self.upstreams = tables.upstreams

    def convert(self, data: Mapping[str, Any], kind: type[T], *table: str) -> T:
        """Check one table. A mistake is reported with the line of the setting at fault."""
        try:
            return convert(data, kind)
        except SettingError as error:
            raise SetupError(f"{self.place(*table, error.setting)}: {error}") from None

    def place(self, *keys: str) -> str:
        """Where the last of these nested keys is written, as `file:line`."""
        line = 1
        for key in keys:
            lines = self._lines_by_key.get(key, [])
            if (position := bisect_left(lines, line)) < len(lines):
                line = lines[position]
        return f"{self.file}:{line}"

    def _explain(self, error: tomllib.TOMLDecodeError) -> str:
        lines = self._text.rstrip().split("\n")
        named = re.search(r"at line (\d+)", str(error))
        number = min(int(named[1]), len(lines)) if named else len(lines)
        unseen = [c for c in lines[number - 1].rstrip("\r") if not c.isprintable() and c != "\t"]
        remedy = f"Remove the invisible U+{ord(unseen[0]):04X}" if unseen else "Correct the TOML"
        return f"{self.file}:{number}: {error}. {remedy}."

    @cached_property
    def _lines_by_key(self) -> dict[str, list[int]]:
        """tomllib keeps no positions."""
        found: dict[str, list[int]] = {}
        for number, line in enumerate(self._text.split("\n"), start=1):
            for word, ends_a_key in _WORD.findall(line):
                if ends_a_key:
                    found.setdefault(word.strip("\"'"), []).append(number)
        return found


class SettingError(Exception):
    def __init__(self, setting: str, problem: str) -> None:
        super().__init__(problem)
        self.setting = setting


def convert(data: Mapping[str, Any], kind: type[T]) -> T:
    known = kind.__struct_encode_fields__  # type: ignore[attr-defined]
    for setting in data:
        if setting not in known:
            raise SettingError(
                setting, f"unknown setting `{setting}`. {did_you_mean(setting, known)}"
            )
    try:
        return msgspec.convert(data, kind)
    except msgspec.ValidationError as error:
        problem, _, path = str(error).partition(" - at `$.")
        setting = re.split(r"[.\[`]", path)[0]
        if choices := _choices(kind, setting):
            problem += f". There are: {', '.join(choices)}."
        raise SettingError(setting, f"`{setting}`: {problem}" if setting else problem) from None


def _choices(kind: type, setting: str) -> tuple[str, ...]:
    hint = get_type_hints(kind).get(setting)
    return get_args(hint) if get_origin(hint) is Literal else ()


def did_you_mean(name: str, known: Collection[str]) -> str:
    if near := Names(known).suggest(name):
        return f"Did you mean `{near[0]}`?"
    return f"There are: {', '.join(list(known)[:20])}." if known else ""
