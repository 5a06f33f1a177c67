"""Makes a Tool out of what its contract, its decorator and toolcar.toml each say."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import jiter
import msgspec

from toolcar.contracts.proto.contract import ProtoContract
from toolcar.contracts.proto.rules import Rules
from toolcar.core.failure import SetupError
from toolcar.core.settings import ToolSettings
from toolcar.core.tool import Contract, Executor, Tool
from toolcar.folder.config import Config, SettingError, convert
from toolcar.shaping import BadResult, dump, message_shaper
from toolcar.shaping.allowlist import schema_shaper

_MAX_FALLBACK_BYTES = 1024 * 1024


@dataclass
class Declaration:
    """A tool's settings so far. Each `add` overrides the ones before it."""

    settings: ToolSettings
    origin: str
    # Where each setting was written, as `file:line`.
    places: dict[str, str] = field(default_factory=dict)
    # The `[tools.NAME]` table that was applied.
    table: str = ""

    @classmethod
    def of(cls, name: str, origin: str) -> "Declaration":
        declaration = cls(ToolSettings(name), origin)
        declaration.add({"name": name}, origin)
        return declaration

    def add(self, settings: Mapping[str, Any], place: str) -> None:
        try:
            self.settings = convert(self._merged(settings), ToolSettings)
        except SettingError as error:
            raise SetupError(f"{place}: {error}") from None
        self.places |= dict.fromkeys(settings, place)

    def add_config(self, config: Config) -> None:
        if (table := config.tools.get(name := self.settings.name)) is not None:
            self.table = name
            self.settings = config.convert(self._merged(table), ToolSettings, "tools", name)
            self.places |= {key: config.place("tools", name, key) for key in table}

    def tool(
        self, contract: Contract, executor: Executor, description: str = "", **more: Any
    ) -> Tool:
        """`description` is used if the settings give none."""
        settings = self.settings
        if settings.output_fields is not None and isinstance(contract, ProtoContract):
            raise SetupError(
                f"{self.places['output_fields']}: the output message of {settings.name} is its"
                " allowlist. Remove `output_fields`, and the fields that should not come out."
            )
        description = settings.description or description
        fallback = self._fallback(contract)
        return Tool(
            settings.name,
            description,
            settings,
            contract,
            executor,
            self.origin,
            fallback=fallback,
            **more,
        )

    def _merged(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        return {**msgspec.to_builtins(self.settings), **settings}

    def _fallback(self, contract: Contract) -> bytes | None:
        if (text := self.settings.fallback_json) is None:
            return None
        setting = f"{self.places['fallback_json']}: fallback_json of {self.settings.name}"
        try:
            value = jiter.from_json(text.encode(), allow_inf_nan=False, catch_duplicate_keys=True)
        except ValueError as error:
            raise SetupError(f"{setting} is not JSON: {error}. Correct it.") from None
        try:
            return dump(_shape_fallback(value, contract), _MAX_FALLBACK_BYTES)
        except BadResult as error:
            raise SetupError(f"{setting} breaks the tool's output contract: {error}.") from None


def _shape_fallback(value: Any, contract: Contract) -> Any:
    if not isinstance(contract, ProtoContract):
        return schema_shaper(contract.output_schema, fallback=True)(value)
    shaped = message_shaper(contract.output_schema, fallback=True)(value)
    if "properties" in contract.output_schema:
        for path, violation, *_ in Rules(contract.descriptors, contract.response).problems(shaped):
            if _is_given(shaped, path):
                raise BadResult(violation.message, violation.field)
    return shaped


def _is_given(value: Any, path: tuple[str | int, ...]) -> bool:
    for step in path:
        if isinstance(value, dict) and step not in value:
            return False
        value = value[step]
    return bool(path)
