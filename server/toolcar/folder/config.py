"""Reads toolcar.toml, and checks settings wherever they were written."""

import re
import tomllib
from collections.abc import Collection, Mapping
from typing import Any, TypeVar

import msgspec

from toolcar.core.failure import SetupError
from toolcar.folder.files import CONFIG
from toolcar.reading import Names

T = TypeVar("T")


class _Tables(msgspec.Struct, forbid_unknown_fields=True):
    tools: dict[str, dict[str, Any]] = {}
    upstreams: dict[str, dict[str, Any]] = {}


class Config:
    def __init__(self, content: bytes) -> None:
        try:
            self._text = content.decode("utf-8-sig")
            data = tomllib.loads(self._text)
        except UnicodeDecodeError:
            raise SetupError(f"{CONFIG}:1: save the file as UTF-8") from None
        except tomllib.TOMLDecodeError as error:
            line = re.search(r"line (\d+)", str(error))
            raise SetupError(
                f"{CONFIG}:{line[1] if line else len(self._text.splitlines())}: {error}"
            ) from None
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
        position = 0
        for key in filter(None, keys):
            pattern = rf"""^[^#\n]*?(?<![\w-])({re.escape(key)})["']?\s*[=.\]]"""
            line_start = self._text.rfind("\n", 0, position) + 1
            if found := re.compile(pattern, re.MULTILINE).search(self._text, line_start):
                position = found.start(1)
        return f"{CONFIG}:{self._text.count(chr(10), 0, position) + 1}"


class SettingError(Exception):
    def __init__(self, setting: str, problem: str) -> None:
        super().__init__(problem)
        self.setting = setting


def convert(data: Mapping[str, Any], kind: type[T]) -> T:
    known = [field.encode_name for field in msgspec.structs.fields(kind)]  # type: ignore[arg-type]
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
        raise SettingError(setting, f"`{setting}`: {problem}" if setting else problem) from None


def did_you_mean(name: str, known: Collection[str]) -> str:
    if near := Names(known).suggest(name):
        return f"Did you mean `{near[0]}`?"
    return f"There are: {', '.join(list(known)[:20])}." if known else ""
