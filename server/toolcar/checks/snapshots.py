"""The stored record of what the tools promise, to compare later versions with."""

from collections.abc import Sequence

import jsonschema_rs
import msgspec
from msgspec import Struct

from toolcar.core.schema import Schema
from toolcar.core.settings import IdempotencyLevel
from toolcar.core.tool import Tool

VERSION = 1


class SnapshotError(ValueError):
    """The text is not a snapshot that this release can read."""


class Promise(Struct):
    """One tool. What may be None is unknown when it was read from a json-schema export."""

    name: str
    input_schema: Schema
    output_schema: Schema
    idempotency_level: IdempotencyLevel = "IDEMPOTENCY_UNKNOWN"
    rpc: str | None = None
    scopes: list[str] | None = None
    hidden: dict[str, str] | None = None

    @property
    def is_from_export(self) -> bool:
        return self.rpc is None


class _Header(Struct):
    version: int


class _Snapshot(_Header):
    tools: list[Promise]


def snapshot(tools: Sequence[Tool]) -> str:
    """Indented and sorted by name, so that it diffs well under version control."""
    stored = _Snapshot(VERSION, [promise(tool) for tool in sorted(tools, key=lambda t: t.name)])
    return msgspec.json.format(msgspec.json.encode(stored)).decode() + "\n"


def promise(tool: Tool) -> Promise:
    return Promise(
        tool.name,
        tool.contract.input_schema,
        tool.contract.output_schema,
        tool.settings.idempotency_level,
        tool.rpc,
        sorted(tool.settings.scopes),
        dict(sorted(tool.contract.hidden.items())),
    )


def read_snapshot(text: str) -> list[Promise]:
    try:
        promises = _decode(text.removeprefix("\ufeff"))
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        raise SnapshotError(
            "Expected a file from `toolcar check --save` or `toolcar export --format json-schema`."
            f" {error}."
        ) from None
    for each in promises:
        if not all(map(_is_schema, (each.input_schema, each.output_schema))):
            raise SnapshotError(f"The snapshot of `{each.name}` is not valid JSON Schema.")
    return promises


def _decode(text: str) -> list[Promise]:
    if text.lstrip().startswith("["):
        return msgspec.json.decode(text, type=list[Promise])
    if (version := msgspec.json.decode(text, type=_Header).version) != VERSION:
        raise SnapshotError(f"The snapshot has version {version}; this toolcar reads {VERSION}.")
    return msgspec.json.decode(text, type=_Snapshot).tools


def _is_schema(schema: Schema) -> bool:
    # Whatever draft it names, it is read as 2020-12, and nothing is fetched.
    return jsonschema_rs.meta.is_valid({k: v for k, v in schema.items() if k != "$schema"})
